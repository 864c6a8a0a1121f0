/* The order of cells, for sorting and grouping. */
#pragma once

#include "core/rows/cell.h"

/* Numbers by value, then text by its bytes, then lists part by part, then empty and unreadable cells. */
int cell_compare(const struct cell *a, const struct cell *b);
/* Cells that compare equal have the same hash. */
uint64_t cell_hash(const struct cell *cell);

static inline bool cell_is_number(const struct cell *cell)
{
	return cell->kind >= CELL_UNSIGNED && cell->kind <= CELL_TIME;
}

static inline bool cell_is_negative(const struct cell *cell)
{
	return cell->kind == CELL_SIGNED && (int64_t)cell->number < 0;
}

/* Of a number. */
static inline double cell_real(const struct cell *cell)
{
	if (cell->kind == CELL_FLOAT)
		return cell->real;
	return cell_is_negative(cell) ? (double)(int64_t)cell->number : (double)cell->number;
}

/* Of a time, to the microsecond as it is shown, so that a time that is typed back in compares equal. */
static inline double cell_seconds(const struct cell *cell)
{
	uint64_t microseconds = cell->number / 1000;

	return (double)microseconds / 1e6;
}
