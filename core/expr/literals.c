/* The leaves of the tree: numbers, characters and strings, with the types that C gives them. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/base/text.h"
#include "core/expr/node.h"

struct node *node_new(struct parser *parser, const char *at, enum node_kind kind, const struct type *type,
		      const struct node *first, const struct node *second)
{
	struct node *node = NEW(parser->q->lasting, struct node);

	*node = (struct node){ kind, .type = type, .operands = { first, second }, .at = at,
			       .varies = (first && first->varies) || (second && second->varies) };
	return node;
}

struct node *node_constant(struct parser *parser, const char *at, struct value value)
{
	struct node *node = node_new(parser, at, NODE_CONSTANT, value.type, NULL, NULL);

	node->value = value;
	node->is_place = value.is_place;
	return node;
}

struct node *node_integer(struct parser *parser, const char *at, enum builtin type, uint64_t number)
{
	return node_constant(parser, at, value_immediate(type_builtin(parser->q, type), number));
}

static _Noreturn void fail_number(struct parser *parser, struct token token)
{
	bool bare_hexadecimal = strspn(token.text, "0123456789abcdefABCDEF") == token.length;

	lexer_fail(&parser->lexer, token.start, "this is not a number%s",
		   bare_hexadecimal ? ": a hexadecimal one begins with 0x" : "");
}

static const struct node *real_literal(struct parser *parser, struct token token)
{
	char *suffix;
	struct value value = value_real(parser->q, strtod(token.text, &suffix));

	if (!strcasecmp(suffix, "f")) {
		value = value_real(parser->q, strtof(token.text, NULL));
		convert_scalar(&value, type_builtin(parser->q, BUILTIN_FLOAT));
	} else if (*suffix) {
		fail_number(parser, token);
	}
	if (isinf(real_of(value)))
		lexer_fail(&parser->lexer, token.start, "this number is too large for its type");
	return node_constant(parser, token.start, value);
}

/* The first type that the suffix allows and that holds the number. */
static enum builtin integer_type(struct query *q, uint64_t number, bool decimal, const char *suffix)
{
	bool is_unsigned = strpbrk(suffix, "uU");

	for (enum builtin which = BUILTIN_INT + 2 * (strlen(suffix) - is_unsigned);
	     which < BUILTIN_UNSIGNED_LONG_LONG; which++) {
		const struct type *type = type_builtin(q, which);

		if ((type->is_signed ? !is_unsigned : is_unsigned || !decimal) &&
		    number <= low_bits(8 * (unsigned)type->size - type->is_signed))
			return which;
	}
	return BUILTIN_UNSIGNED_LONG_LONG;
}

static const struct node *integer_literal(struct parser *parser, struct token token)
{
	static const char *const suffixes[] = { "", "u", "l", "ul", "lu", "ll", "ull", "llu" };
	bool binary = !strncasecmp(token.text, "0b", 2) && isdigit((unsigned char)token.text[2]);
	char *suffix;

	errno = 0;

	uint64_t number = binary ? strtoull(token.text + 2, &suffix, 2) : strtoull(token.text, &suffix, 0);

	if (errno)
		lexer_fail(&parser->lexer, token.start, "this number does not fit in 64 bits");
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (!strcasecmp(suffix, suffixes[i]))
			return node_integer(parser, token.start,
					    integer_type(parser->q, number, token.text[0] != '0', suffix),
					    number);
	fail_number(parser, token);
}

static const struct node *character_literal(struct parser *parser, struct token token)
{
	if (token.length != 1)
		lexer_fail(&parser->lexer, token.start,
			   "single quotes hold one character: a string takes double quotes");

	struct value character =
		value_immediate(type_builtin(parser->q, BUILTIN_CHAR), (uint8_t)token.text[0]);

	return node_integer(parser, token.start, BUILTIN_INT, character.bits);
}

static const struct node *string_literal(struct parser *parser)
{
	const char *at = parser->lexer.token.start;
	struct text joined = { parser->q->lasting };

	while (parser->lexer.token.kind == TOKEN_STRING) {
		struct token token = lexer_advance(&parser->lexer);

		text_append(&joined, token.text, token.length);
	}
	struct node *node = node_constant(parser, at, value_text(text_string(&joined)));

	node->literal_size = joined.length + 1;
	return node;
}

const struct node *parse_literal(struct parser *parser)
{
	enum token_kind kind = parser->lexer.token.kind;

	if (kind == TOKEN_STRING)
		return string_literal(parser);
	if (kind != TOKEN_NUMBER && kind != TOKEN_CHARACTER)
		lexer_fail_expecting(&parser->lexer, "a value");

	struct token token = lexer_advance(&parser->lexer);

	if (kind == TOKEN_CHARACTER)
		return character_literal(parser, token);
	if (strpbrk(token.text, strncasecmp(token.text, "0x", 2) ? ".eE" : "pP"))
		return real_literal(parser, token);
	return integer_literal(parser, token);
}
