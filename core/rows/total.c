#include "core/rows/total.h"

#include "core/rows/order.h"

void total_check(struct query *q, const struct call *call, const struct term *term)
{
	if (!type_is_scalar(term->type) || type_is_pointer(term->type) ||
	    term->type->plain->kind == TYPE_ENUM || term->type == &text_type)
		query_fail_usage(q, "%s: %s is not a number, so it cannot be added up", call->command->name,
				 term->name);
}

enum cell_kind total_kind(const struct term *term)
{
	if (term->type->plain->kind == TYPE_FLOAT)
		return CELL_FLOAT;
	return term->type->plain->is_signed ? CELL_SIGNED : CELL_UNSIGNED;
}

void total_add(struct query *q, struct total *total, const struct call *call, uint64_t number,
	       struct cell cell)
{
	if (!cell.fault.kind && cell.kind != CELL_NULL && !cell_is_number(&cell))
		cell.fault = (struct fault){ FAULT_INVALID, 0, "it is not a number" };
	if (cell.fault.kind) {
		report_row(q, call, number, cell.fault, "is left out of the sum");
		total->fault = total->fault.kind ? total->fault : cell.fault;
		return;
	}
	if (!cell_is_number(&cell))
		return;

	bool negative = cell_is_negative(&cell);
	uint64_t *side = negative ? &total->negative : &total->positive;

	total->any_read = true;
	total->is_time = cell.kind == CELL_TIME;
	total->real += cell_real(&cell);
	total->inexact |= cell.kind == CELL_FLOAT ||
			  __builtin_add_overflow(*side, negative ? -cell.number : cell.number, side);
}

struct cell total_cell(const struct total *total)
{
	if (total->fault.kind && !total->any_read)
		return fault_cell(total->fault);
	if (!total->inexact && total->positive >= total->negative)
		return number_cell(total->is_time ? CELL_TIME : CELL_UNSIGNED,
				   total->positive - total->negative);
	if (!total->inexact && total->negative - total->positive <= INT64_MAX)
		return number_cell(CELL_SIGNED, total->positive - total->negative);
	return (struct cell){ .kind = CELL_FLOAT, .real = total->is_time ? total->real / 1e9 : total->real };
}
