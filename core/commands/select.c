#include "core/rows/term.h"

static void prepare_select(struct query *q, struct call *call)
{
	struct term_list terms = terms_parse(q, call, call->text);

	call->columns = term_columns(q, call, terms, 0);
	call->item_type = call_item_type(q, call->previous);
	call->state = arena_copy(q->lasting, &terms, sizeof(terms));
}

static void select_cells(struct query *q, const struct item *item, struct call *call)
{
	const struct term_list *terms = call->state;
	struct cell *cells = NEW_ARRAY(q->scratch, struct cell, terms->count);

	for (size_t i = 0; i < terms->count; i++)
		cells[i] = term_cell(q, &terms->items[i], item);
	yield_item(q, call, &(struct item){ item->value, call, cells });
}

const struct command select_command = {
	.name = "select",
	.operands = "EXPRESSION [as NAME], ...",
	.summary = "new columns, from columns, members or C expressions",
	.details = "Each row still stands for its object, so later stages can use its other members.",
	.example = "ps | select pid, comm, nvcsw + nivcsw as switches",
	.raw_operands = true,
	.prepare = prepare_select,
	.receive = select_cells,
};
