#include "core/rows/term.h"

struct filter {
	struct term condition;
	uint64_t row_count;
};

static void prepare_where(struct query *q, struct call *call)
{
	struct filter *filter = NEW(q->lasting, struct filter);

	filter->condition = term_parse_condition(q, call, call->text);
	call->state = filter;
}

static void filter_row(struct query *q, const struct item *item, struct call *call)
{
	struct filter *filter = call->state;
	struct value truth = term_value(q, &filter->condition, item);

	filter->row_count++;
	if (truth.fault > FAULT_ABSENT)
		report_row(q, call, filter->row_count, value_fault(truth), "is left out");
	else if (!truth.fault && truth.bits)
		yield_item(q, call, item);
}

const struct command where_command = {
	.name = "where",
	.operands = "CONDITION",
	.summary = "the rows for which a C expression is true",
	.details = "A name is a column, a member of the row's object, or a global, in that order. $ is the "
		   "object.\n"
		   "Strings compare by their text. A row whose condition cannot be read is left out and "
		   "reported.",
	.example = "ps | where state == \"S\" && mm && mm->total_vm > 100",
	.raw_operands = true,
	.prepare = prepare_where,
	.receive = filter_row,
};
