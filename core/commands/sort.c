#include <stdlib.h>

#include "core/commands/head.h"
#include "core/rows/order.h"
#include "core/rows/term.h"

struct sort_key {
	struct term term;
	bool descending;
};

struct kept_row {
	struct item item;
	uint64_t number;
	struct cell keys[];
};

struct sorter {
	ARRAY(struct sort_key) keys;
	ARRAY(struct kept_row *) rows;
	struct kept_row *bar;
	uint64_t row_count;
};

static void prepare_sort(struct query *q, struct call *call)
{
	struct sorter *sorter = NEW(q->lasting, struct sorter);
	struct word_list parts = split_at_commas(q, call, call->text);

	FOR_EACH_IN(part, parts) {
		/* Not C's minus, which would wrap an unsigned key and cannot turn text round. */
		bool negated = **part == '-';

		PUSH(q->lasting, &sorter->keys,
		     { term_parse(q, call, *part + negated),
		       negated != (call_option(call, "reverse") != NULL) });
	}
	call->state = sorter;
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct sorter *sorter = context;
	const struct kept_row *a = *(struct kept_row *const *)first, *b = *(struct kept_row *const *)second;

	for (size_t i = 0; i < sorter->keys.count; i++) {
		int order = cell_compare(&a->keys[i], &b->keys[i]);
		bool both_known = a->keys[i].kind != CELL_NULL && b->keys[i].kind != CELL_NULL;

		if (order)
			return sorter->keys.items[i].descending && both_known ? -order : order;
	}
	return COMPARE(a->number, b->number);
}

static void sort_rows(struct sorter *sorter)
{
	if (sorter->rows.count)
		qsort_r(sorter->rows.items, sorter->rows.count, sizeof(struct kept_row *), compare_rows,
			sorter);
}

/* Before a `head`, the best rows so far set a bar, and a row that misses it is never stored. */
static void raise_bar(struct sorter *sorter, uint64_t wanted)
{
	if (!wanted || sorter->rows.count / 2 < wanted)
		return;
	sort_rows(sorter);
	sorter->rows.count = (size_t)wanted;
	sorter->bar = sorter->rows.items[wanted - 1];
}

static void keep_row(struct query *q, const struct item *item, struct call *call)
{
	struct sorter *sorter = call->state;
	size_t size = sizeof(struct kept_row) + sorter->keys.count * sizeof(struct cell);
	struct kept_row *row = arena_alloc(q->scratch, 1, size);

	row->number = ++sorter->row_count;
	for (size_t i = 0; i < sorter->keys.count; i++) {
		row->keys[i] = keyed(NULL, term_cell(q, &sorter->keys.items[i].term, item));
		if (row->keys[i].fault.kind)
			report_row(q, call, row->number, row->keys[i].fault, "is put last");
	}
	if (sorter->bar && compare_rows(&row, &sorter->bar, sorter) > 0)
		return;
	row = arena_copy(q->lasting, row, size);
	row->item = item_keep(q, item);
	for (size_t i = 0; i < sorter->keys.count; i++)
		row->keys[i] = cell_copy(q->lasting, &row->keys[i]);
	PUSH(q->lasting, &sorter->rows, row);
	raise_bar(sorter, rows_wanted_by(call->next));
}

static void yield_sorted(struct query *q, struct call *call)
{
	struct sorter *sorter = call->state;

	sort_rows(sorter);
	FOR_EACH_IN(row, sorter->rows)
		yield_item(q, call, &(*row)->item);
}

const struct command sort_command = {
	.name = "sort",
	.operands = "[-]KEY, ...",
	.summary = "the rows in the order of columns or C expressions",
	.details = "A minus before a key puts the largest first. Equal rows keep their order. Rows whose key "
		   "is empty\n"
		   "or unreadable come last.",
	.example = "ps | sort -nvcsw, pid | head 3",
	.options = (const struct command_option[]){ { "reverse", NULL, "the largest first" }, { 0 } },
	.raw_operands = true,
	.prepare = prepare_sort,
	.receive = keep_row,
	.finish = yield_sorted,
};
