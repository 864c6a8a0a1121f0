#include "core/rows/total.h"

struct adder {
	struct term_list terms;
	struct total *totals;
	uint64_t row_count;
};

static void prepare_sum(struct query *q, struct call *call)
{
	struct adder *adder = NEW(q->lasting, struct adder);

	adder->terms = terms_parse(q, call, call->text);
	adder->totals = NEW_ARRAY(q->lasting, struct total, adder->terms.count);
	FOR_EACH_IN(term, adder->terms)
		total_check(q, call, term);

	struct column *columns = term_columns(q, call, adder->terms, 0);

	if (equal(columns[0].name, call->text))
		columns[0].name = "sum";
	FOR_EACH_IN(term, adder->terms)
		columns[term - adder->terms.items].kind = total_kind(term);
	call->columns = columns;
	call->state = adder;
}

static void add_row(struct query *q, const struct item *item, struct call *call)
{
	struct adder *adder = call->state;

	adder->row_count++;
	for (size_t i = 0; i < adder->terms.count; i++)
		total_add(q, &adder->totals[i], call, adder->row_count,
			  term_cell(q, &adder->terms.items[i], item));
}

static void yield_sums(struct query *q, struct call *call)
{
	struct adder *adder = call->state;
	struct cell *cells = NEW_ARRAY(q->scratch, struct cell, adder->terms.count);

	/* Nothing could be read, which is not the same as a sum of 0. */
	if (!adder->row_count && q->outcome->faults.count)
		query_fail_with(q, q->outcome->faults.items[0].fault);
	for (size_t i = 0; i < adder->terms.count; i++)
		cells[i] = total_cell(&adder->totals[i]);
	yield_item(q, call, &(struct item){ ABSENT, call, cells });
}

const struct command sum_command = {
	.name = "sum",
	.operands = "EXPRESSION [as NAME], ...",
	.summary = "one row with the totals of columns or C expressions",
	.details = "A lone total is in the column `sum`. A row that cannot be read is left out and reported.",
	.example = "ps | sum nvcsw",
	.raw_operands = true,
	.prepare = prepare_sum,
	.receive = add_row,
	.finish = yield_sums,
};
