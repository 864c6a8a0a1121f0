/* The names that a pipeline adds to an expression: `$variables`, and the columns of the stage before. */
#pragma once

#include "core/expr/expr.h"
#include "core/rows/command.h"

struct row_names {
	struct query *q;
	const struct call *input; /* NULL at the start of a pipeline */
	const struct item *item; /* while evaluating */
	bool members_first;
};

struct scope scope_for_parsing(struct row_names *names);
struct scope scope_for_evaluating(struct row_names *names);
/* One part of an item's record cell, such as `pid` of `fields`. It is null if the record has none. */
struct cell column_part(struct query *q, const struct call *input, const struct item *item, size_t column,
			const char *part);
/* The column that a name means, or NULL. `$name` means one too, unless there is such a variable. */
const struct column *column_named(const struct row_names *names, const char *name);
