/* The operands of the commands that look at memory: a place, and perhaps a count. */
#pragma once

#include "core/expr/expr.h"
#include "core/rows/command.h"

struct location {
	const struct expr *expr;
	uint64_t count; /* 0 if none was given */
};

/*
 * A place is written as oops messages and crash write it, "schedule+0x1c/0x90" or "ffffffff81000000", or else
 * as a C expression. This is for one that depends on no item. A fault fails the query.
 */
uint64_t location_address(struct query *q, const char *text);

/* Reads "PLACE [COUNT]" and --count. After a |, the place may use the item, and is the item unless told. */
struct location location_parse(struct query *q, const struct call *call, uint64_t max_count);
/* A place of no type, or a fault. */
struct value location_find(struct query *q, const struct location *location, struct value item);

/* The option --size, or else the size of a pointer. */
unsigned call_unit_size(struct query *q, const struct call *call);
struct space *require_physical(struct query *q);

/* The bytes with a dot for each that is not printable ASCII. */
struct cell printable_cell(struct query *q, const uint8_t *bytes, size_t size);
/* Two hexadecimal digits for each, between spaces. */
struct cell bytes_cell(struct query *q, const uint8_t *bytes, size_t size);
