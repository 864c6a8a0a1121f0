#include "cli/common.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

void complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("inquest: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
}

void *checked(void *allocation)
{
	if (!allocation) {
		complain("out of memory");
		exit(INQUEST_FAILED);
	}
	return allocation;
}

char *formatted(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return checked(text);
}

bool same_file(const char *a, const char *b)
{
	struct stat left, right;

	return a && b && !stat(a, &left) && !stat(b, &right) && left.st_dev == right.st_dev &&
	       left.st_ino == right.st_ino;
}
