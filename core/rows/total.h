/* Adds up a term over rows, for `sum` and `group`. Start one zeroed. */
#pragma once

#include "core/rows/term.h"

struct total {
	/* Apart, so that neither order nor sign can wrap the sum unnoticed. */
	uint64_t positive, negative;
	double real; /* stands in if there are floats, or the sum passes 64 bits */
	bool inexact, is_time, any_read;
	struct fault fault; /* the first row's that could not be read */
};

/* Fails unless the term is a number. */
void total_check(struct query *q, const struct call *call, const struct term *term);
/* For the column that shows the total. */
enum cell_kind total_kind(const struct term *term);
/* `number` counts the rows that have come in, for the report of one that is unreadable. */
void total_add(struct query *q, struct total *total, const struct call *call, uint64_t number,
	       struct cell cell);
/* Unreadable if every row was. */
struct cell total_cell(const struct total *total);
