#include "core/commands/head.h"

struct last_rows {
	uint64_t wanted;
	ARRAY(struct item) items;
};

static void prepare_tail(struct query *q, struct call *call)
{
	struct last_rows *rows = NEW(q->lasting, struct last_rows);

	rows->wanted = row_count_operand(q, call);
	call->state = rows;
}

static void keep_row(struct query *q, const struct item *item, struct call *call)
{
	PUSH(q->lasting, &((struct last_rows *)call->state)->items, item_keep(q, item));
}

static void yield_last_rows(struct query *q, struct call *call)
{
	const struct last_rows *rows = call->state;

	for (size_t i = rows->items.count - MIN(rows->wanted, rows->items.count); i < rows->items.count; i++)
		yield_item(q, call, &rows->items.items[i]);
}

const struct command tail_command = {
	.name = "tail",
	.operands = "[N]",
	.summary = "the last N rows (10)",
	.example = "log | tail 3",
	.prepare = prepare_tail,
	.receive = keep_row,
	.finish = yield_last_rows,
};
