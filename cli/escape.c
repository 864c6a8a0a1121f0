#include "cli/escape.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "cli/common.h"

#define LAST_CHARACTER 0x10ffff

void use_utf8(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
}

/* 0 if the text does not start with a character. */
static size_t decode(const char *text, wchar_t *character)
{
	size_t length = mbrtowc(character, text, strnlen(text, 4), &(mbstate_t){ 0 });

	return length <= 4 && *character <= LAST_CHARACTER ? length : 0;
}

static size_t valid_length(const char *text)
{
	wchar_t character;

	return decode(text, &character);
}

static size_t shown_length(const char *text)
{
	wchar_t character = 0;
	size_t length = decode(text, &character);
	bool reorders =
		(character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);

	return iswprint((wint_t)character) && !reorders ? length : 0;
}

/* Renderers disagree on how these are escaped in a code span within a table. */
static size_t markdown_length(const char *text)
{
	return strchr("`|<", *text) ? 0 : shown_length(text);
}

static char *escaped(const char *text, size_t (*kept_length)(const char *text))
{
	char *copy = checked(malloc(4 * strlen(text) + 1)), *end = copy;

	while (*text) {
		size_t length = kept_length(text);

		if (!length)
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		end = mempcpy(end, text, length);
		text += length;
	}
	*end = '\0';
	return copy;
}

char *valid_utf8(const char *text)
{
	return escaped(text, valid_length);
}

char *printable(const char *text)
{
	return escaped(text, shown_length);
}

static void write_xml(FILE *out, const char *text)
{
	static const char specials[] = "<>&\"'";
	static const char *const entities[] = { "&lt;", "&gt;", "&amp;", "&quot;", "&#39;" };

	for (; *text; text++) {
		const char *special = strchr(specials, *text);

		if (special)
			fputs(entities[special - specials], out);
		else
			fputc(*text, out);
	}
}

static void write_csv(FILE *out, const char *text)
{
	bool is_number = text[0] == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789.")];
	const char *quote = strpbrk(text, ",;\"") ? "\"" : "";

	fputs(quote, out);
	if (*text && strchr("=+-@", *text) && !is_number)
		fputc('\'', out); /* or a spreadsheet would run it as a formula */
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputs(quote, out);
}

static void write_text(FILE *out, char conversion, const char *text)
{
	char *safe = escaped(text ? text : "", conversion == 'm' ? markdown_length : shown_length);

	if (conversion == 'x')
		write_xml(out, safe);
	else if (conversion == 'c')
		write_csv(out, safe);
	else
		fprintf(out, conversion == 'm' && *safe ? "`%s`" : "%s", safe);
	free(safe);
}

void emit(FILE *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	for (; *format; format++) {
		if (*format != '%' || *++format == '%')
			fputc(*format, out);
		else if (*format == 'd')
			fprintf(out, "%zu", va_arg(arguments, size_t));
		else
			write_text(out, *format, va_arg(arguments, const char *));
	}
	va_end(arguments);
}
