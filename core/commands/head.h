#pragma once

#include "core/rows/command.h"

/* The N of `head` and `tail`. */
uint64_t row_count_operand(struct query *q, const struct call *call);
/* How many more rows a prepared call can use: all, unless it is a `head`. `call` may be NULL. */
uint64_t rows_wanted_by(const struct call *call);
