#include "core/commands/head.h"

#define DEFAULT_ROWS 10

uint64_t row_count_operand(struct query *q, const struct call *call)
{
	const char *operand = call_operand(call, 0); /* -5, as for the programs of these names, is 5 */

	return operand ? call_number(q, call, operand + (*operand == '-')) : DEFAULT_ROWS;
}

static void prepare_head(struct query *q, struct call *call)
{
	uint64_t rows_left = row_count_operand(q, call);

	call->state = arena_copy(q->lasting, &rows_left, sizeof(rows_left));
}

static void pass_row(struct query *q, const struct item *item, struct call *call)
{
	uint64_t *rows_left = call->state;

	if (*rows_left) {
		--*rows_left;
		yield_item(q, call, item);
	}
	if (!*rows_left)
		call_stop_input(q, call);
}

const struct command head_command = {
	.name = "head",
	.operands = "[N]",
	.summary = "the first N rows (10), after which the walk stops",
	.example = "ps | head 3",
	.prepare = prepare_head,
	.receive = pass_row,
};

uint64_t rows_wanted_by(const struct call *call)
{
	return call && call->command == &head_command ? *(const uint64_t *)call->state : UINT64_MAX;
}
