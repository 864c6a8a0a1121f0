#include "core/rows/order.h"

#include <math.h>

enum rank {
	RANK_NUMBER,
	RANK_NOT_A_NUMBER,
	RANK_TEXT,
	RANK_PARTS,
	RANK_EMPTY,
	RANK_UNREADABLE,
};

static enum rank rank_of(const struct cell *cell)
{
	if (cell_is_number(cell))
		return cell->kind == CELL_FLOAT && isnan(cell->real) ? RANK_NOT_A_NUMBER : RANK_NUMBER;
	if (cell->kind == CELL_NULL)
		return cell->fault.kind ? RANK_UNREADABLE : RANK_EMPTY;
	return cell->kind == CELL_TEXT ? RANK_TEXT : RANK_PARTS;
}

static int compare_numbers(const struct cell *a, const struct cell *b)
{
	if (a->kind == CELL_FLOAT || b->kind == CELL_FLOAT)
		return COMPARE(cell_real(a), cell_real(b));
	if (cell_is_negative(a) != cell_is_negative(b))
		return cell_is_negative(a) ? -1 : 1;
	return COMPARE(a->number, b->number);
}

static int compare_parts(const struct cell *a, const struct cell *b)
{
	for (size_t i = 0; i < MIN(a->count, b->count); i++) {
		int order = cell_compare(&a->parts[i], &b->parts[i]);

		if (order)
			return order;
	}
	return COMPARE(a->count, b->count);
}

int cell_compare(const struct cell *a, const struct cell *b)
{
	enum rank rank = rank_of(a);

	if (rank != rank_of(b))
		return COMPARE(rank, rank_of(b));
	if (rank == RANK_NUMBER)
		return compare_numbers(a, b);
	if (rank == RANK_TEXT)
		return strcmp(a->text, b->text);
	return rank == RANK_PARTS ? compare_parts(a, b) : 0;
}

uint64_t cell_hash(const struct cell *cell)
{
	enum rank rank = rank_of(cell);
	uint64_t hash = rank;

	if (rank == RANK_NUMBER)
		return cell->kind == CELL_FLOAT && cell->real == 0 ? 0 : cell->number;
	if (rank == RANK_TEXT)
		return hash_text(cell->text);
	for (size_t i = 0; rank == RANK_PARTS && i < cell->count; i++)
		hash = (hash ^ cell_hash(&cell->parts[i])) * 0x9e3779b97f4a7c15;
	return hash;
}
