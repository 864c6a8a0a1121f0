/* C's grammar of expressions, by recursive descent. */
#include "core/base/text.h"
#include "core/expr/node.h"
#include "core/types/lookup.h"

static const struct binary_operator {
	const char *sign;
	enum operation operation;
	int precedence;
} binary_operators[] = {
	{ "*", OP_MULTIPLY, 11 },   { "/", OP_DIVIDE, 11 },
	{ "%", OP_REMAINDER, 11 },  { "+", OP_ADD, 10 },
	{ "-", OP_SUBTRACT, 10 },   { "@", OP_REPEAT, 9 },
	{ "<<", OP_SHIFT_LEFT, 8 }, { ">>", OP_SHIFT_RIGHT, 8 },
	{ "<", OP_LESS, 7 },	    { "<=", OP_LESS_OR_EQUAL, 7 },
	{ ">", OP_GREATER, 7 },	    { ">=", OP_GREATER_OR_EQUAL, 7 },
	{ "==", OP_EQUAL, 6 },	    { "!=", OP_NOT_EQUAL, 6 },
	{ "&", OP_BIT_AND, 5 },	    { "^", OP_BIT_XOR, 4 },
	{ "|", OP_BIT_OR, 3 },	    { "&&", OP_AND, 2 },
	{ "||", OP_OR, 1 },
};

static const struct node *parse_unary(struct parser *parser);

static const struct node *parse_sequence(struct parser *parser)
{
	const struct node *node = parse_operand(parser);

	while (lexer_accept(&parser->lexer, ",")) {
		const struct node *last = parse_operand(parser);

		if (type_is_array(last->type))
			last = as_scalar(parser, last);
		require_readable(parser, last);

		struct node *comma = node_new(parser, last->at, NODE_COMMA, last->type, node, last);

		comma->is_place = last->is_place;
		comma->bit_size = last->bit_size;
		node = comma;
	}
	return node;
}

static bool at_type(struct parser *parser)
{
	const struct token *token = &parser->lexer.token;

	return token->kind == TOKEN_NAME &&
	       (is_type_keyword(token->text) || names_a_type(parser, token->text));
}

/* "(name *)" can only be a cast, so a misspelt type is reported as a type. */
static bool at_pointer_type(const struct lexer *lexer)
{
	struct lexer ahead = *lexer;

	return lexer_advance(&ahead).kind == TOKEN_NAME && lexer_accept(&ahead, "*") && lexer_at(&ahead, ")");
}

/* A type in brackets, or NULL if something else comes next. */
static const struct type *accept_bracketed_type(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer, before = *lexer;

	if (!lexer_accept(lexer, "(") || !(at_pointer_type(lexer) || at_type(parser))) {
		*lexer = before;
		return NULL;
	}
	const struct type *type = parse_type(&parser->types, NULL);

	lexer_expect(lexer, ")");
	return type;
}

static const struct node *parse_primary(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;

	if (lexer_accept(lexer, "(")) {
		const struct node *node = parse_sequence(parser);

		lexer_expect(lexer, ")");
		return node;
	}
	if (lexer->token.kind != TOKEN_NAME)
		return parse_literal(parser);
	if (is_type_keyword(lexer->token.text))
		lexer_fail(lexer, lexer->token.start,
			   "a type is not a value: a cast goes in brackets, and 'type' shows a layout");

	struct token name = lexer_advance(lexer);

	return lexer_at(lexer, "(") ? parse_macro(parser, name) : node_name(parser, name);
}

static const struct node *parse_postfix(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;
	const struct node *node = parse_primary(parser);

	for (;;) {
		const char *at = lexer->token.start;

		if (lexer_accept(lexer, ".") || lexer_accept(lexer, "->")) {
			node = node_member(parser, node, lexer_expect_name(lexer, "a member's name"));
		} else if (lexer_accept(lexer, "[")) {
			node = node_index(parser, at, node, parse_sequence(parser));
			lexer_expect(lexer, "]");
		} else if (lexer_at(lexer, "(")) {
			lexer_fail(lexer, at, "a function of the target cannot be called");
		} else {
			return node;
		}
	}
}

static const struct node *parse_sizeof(struct parser *parser, const char *at)
{
	const struct type *type = accept_bracketed_type(parser);

	if (!type) {
		const struct node *operand = parse_unary(parser);

		require_declared(parser, operand);
		if (operand->literal_size)
			return node_integer(parser, at, builtin_size(parser->q), operand->literal_size);
		if (operand->bit_size)
			lexer_fail(&parser->lexer, at, "a bitfield has no size in bytes");
		type = operand->type;
	}
	if (type_is_array(type) && !type->plain->length)
		fail_on_type(parser, at, type, "has no known length");
	return node_integer(parser, at, builtin_size(parser->q), size_of(parser, at, type));
}

static const struct node *parse_prefixed(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;
	struct token first = lexer->token;

	if (first.kind == TOKEN_PUNCTUATION && first.length == 1 && strchr("+-~!*&", *first.text)) {
		lexer_advance(lexer);
		return node_unary(parser, first, parse_unary(parser));
	}
	if (lexer_accept(lexer, "sizeof"))
		return parse_sizeof(parser, first.start);

	const struct type *type = accept_bracketed_type(parser);

	return type ? node_cast(parser, first.start, type, parse_unary(parser)) : parse_postfix(parser);
}

static const struct node *parse_unary(struct parser *parser)
{
	lexer_nest(&parser->lexer);

	const struct node *node = parse_prefixed(parser);

	lexer_unnest(&parser->lexer);
	return node;
}

static const struct binary_operator *binary_operator_at(const struct lexer *lexer)
{
	for (size_t i = 0; i < COUNT_OF(binary_operators); i++)
		if (lexer_at(lexer, binary_operators[i].sign))
			return &binary_operators[i];
	return NULL;
}

/* Takes the operators that bind tighter than `precedence`. */
static const struct node *parse_binary(struct parser *parser, int precedence)
{
	const struct node *node = parse_unary(parser);
	const struct binary_operator *next;

	while ((next = binary_operator_at(&parser->lexer)) && next->precedence > precedence) {
		const char *at = lexer_advance(&parser->lexer).start;

		node = node_binary(parser, at, next->operation, node, parse_binary(parser, next->precedence));
	}
	return node;
}

const struct node *parse_operand(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;
	const struct node *condition = parse_binary(parser, 0);
	const char *at = lexer->token.start;

	if (!lexer_accept(lexer, "?"))
		return condition;
	lexer_nest(lexer);

	const struct node *yes = lexer_at(lexer, ":") ? NULL : parse_sequence(parser);

	lexer_expect(lexer, ":");

	const struct node *no = parse_operand(parser);

	lexer_unnest(lexer);
	return node_conditional(parser, at, condition, yes, no);
}

static const struct type *parse_typeof(struct type_parser *types)
{
	struct parser *parser = OUTER(types, struct parser, types);

	if (at_type(parser))
		return parse_type(types, NULL);

	const struct node *operand = parse_sequence(parser);

	require_declared(parser, operand);
	if (operand->type == &text_type)
		return type_array_of(parser->q, type_builtin(parser->q, BUILTIN_CHAR), operand->literal_size);
	return operand->type;
}

static uint64_t parse_length(struct type_parser *types)
{
	struct parser *parser = OUTER(types, struct parser, types);

	return constant_of(parser, parse_operand(parser));
}

static struct parser *parser_new(struct query *q, const char *text, const struct scope *scope)
{
	static const struct scope empty;
	struct parser *parser = NEW(q->lasting, struct parser);

	*parser = (struct parser){ { &parser->lexer, ANY_MODULE, true, parse_typeof, parse_length },
				   lexer_new(q, text),
				   q,
				   scope ? scope : &empty };
	return parser;
}

/* The expression that began at `start` and ends at the lexer's token. */
static struct expr finish(struct parser *parser, const char *start, const struct node *root)
{
	const char *text = trimmed(parser->q->lasting, start, (size_t)(parser->lexer.token.start - start));

	require_readable(parser, root);
	return (struct expr){ text, root->type, root, parser->lexer.source };
}

static const struct expr *parse_whole(struct query *q, const char *text, const struct scope *scope,
				      bool is_condition)
{
	struct parser *parser = parser_new(q, text, scope);
	const struct node *root = parse_sequence(parser);

	if (parser->lexer.token.kind != TOKEN_END)
		lexer_fail_expecting(&parser->lexer, "an operator");

	struct expr expr = finish(parser, parser->lexer.source, is_condition ? as_truth(parser, root) : root);

	return arena_copy(q->lasting, &expr, sizeof(expr));
}

const struct expr *expr_parse(struct query *q, const char *text, const struct scope *scope)
{
	return parse_whole(q, text, scope, false);
}

const struct expr *expr_parse_condition(struct query *q, const char *text, const struct scope *scope)
{
	return parse_whole(q, text, scope, true);
}

const struct type *expr_parse_type(struct query *q, const char *text, const char **name)
{
	struct parser *parser = parser_new(q, text, NULL);
	const struct type *type = parse_type(&parser->types, name);

	lexer_expect_end(&parser->lexer);
	return type;
}

size_t expr_type_length(struct query *q, const char *text)
{
	struct parser *parser = parser_new(q, text, NULL);
	const struct token *first = &parser->lexer.token;

	/* Here a tag comes before a variable of the same name. An unknown word is reported as a type. */
	if (first->kind != TOKEN_NAME ||
	    (!is_type_keyword(first->text) && !type_named(q, NULL, first->text) &&
	     (*parser->lexer.next == '(' || names_a_value(parser, first->text))))
		return 0;
	parse_type(&parser->types, NULL);
	return (size_t)(first->start - parser->lexer.source);
}
