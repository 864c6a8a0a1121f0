/*
 * The expressions in a stage's operands. They are checked once, and evaluated for each item that comes in.
 * Their names are variables, the columns of the stage before, the item's members, and the target's own.
 */
#pragma once

#include "core/expr/expr.h"
#include "core/rows/command.h"

struct term {
	const char *name; /* its text, or what follows `as` */
	const struct type *type;
	const struct expr *expr;
	const struct call *input; /* NULL at the start of a pipeline */
	const struct column *column; /* if it is nothing but a column's name, or that and `.part` */
	const char *part;
};

struct term_list {
	struct term *items;
	size_t count, capacity;
};

struct word_list {
	const char **items;
	size_t count, capacity;
};

/* A mistake ends the query with a usage message. */
struct term term_parse(struct query *q, const struct call *call, const char *text);
struct term term_parse_condition(struct query *q, const struct call *call, const char *text);
/* For one that names an object: members come before columns, since they have types and places. */
struct term term_parse_object(struct query *q, const struct call *call, const char *text);
/* Whether term_parse_object() would succeed. */
bool term_is_valid(struct query *q, const struct call *call, const char *text);
/* `TERM [as NAME], ...` */
struct term_list terms_parse(struct query *q, const struct call *call, const char *text);
struct word_list split_at_commas(struct query *q, const struct call *call, const char *text);

/* `item` is NULL at the start of a pipeline. */
struct value term_value(struct query *q, const struct term *term, const struct item *item);
/* The same, but what is untyped, such as a record's part, may turn out to be a string. */
struct value term_any_value(struct query *q, const struct term *term, const struct item *item);
struct cell term_cell(struct query *q, const struct term *term, const struct item *item);

/* Columns that are named after the terms, with room for `extra` more. Their cells are given. */
struct column *term_columns(struct query *q, const struct call *call, struct term_list terms, size_t extra);
/* The columns of a stage that gives objects of any type: `keys`, which are given, then `address` or `value`.
 */
const struct column *object_columns(struct query *q, const struct column *keys, const struct type *type);

/* Reports what became of the `number`th row to come in, counted from 1, for want of something to read. */
void report_row(struct query *q, const struct call *call, uint64_t number, struct fault fault,
		const char *fate);
