#include "core/rows/command.h"

static void prepare_count(struct query *q, struct call *call)
{
	call->state = NEW(q->lasting, uint64_t);
}

static void count_row(struct query *q, const struct item *item, struct call *call)
{
	++*(uint64_t *)call->state;
}

static void yield_count(struct query *q, struct call *call)
{
	uint64_t count = *(uint64_t *)call->state;

	/* Nothing could be read, which is not the same as there being nothing. */
	if (!count && q->outcome->faults.count)
		query_fail_with(q, q->outcome->faults.items[0].fault);
	YIELD_ROW(q, call, ABSENT, unsigned_cell(count));
}

const struct command count_command = {
	.name = "count",
	.summary = "the number of rows",
	.example = "ps | count",
	.columns = (const struct column[]){ { "count", CELL_UNSIGNED }, { 0 } },
	.prepare = prepare_count,
	.receive = count_row,
	.finish = yield_count,
};
