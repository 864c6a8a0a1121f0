#include <stdlib.h>

#include "core/base/text.h"
#include "core/rows/order.h"
#include "core/rows/parse.h"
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

static void keep_row(struct query *q, const struct item *item, struct call *call)
{
	struct sorter *sorter = call->state;
	struct kept_row *row =
		arena_alloc(q->lasting, 1, sizeof(*row) + sorter->keys.count * sizeof(struct cell));

	row->item = item_keep(q, item);
	row->number = sorter->rows.count + 1;
	for (size_t i = 0; i < sorter->keys.count; i++) {
		struct cell key = keyed(NULL, term_cell(q, &sorter->keys.items[i].term, item));

		row->keys[i] = cell_copy(q->lasting, &key);
		if (key.fault.kind)
			report_row(q, call, row->number, key.fault, "is put last");
	}
	PUSH(q->lasting, &sorter->rows, row);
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

static void yield_sorted(struct query *q, struct call *call)
{
	struct sorter *sorter = call->state;

	if (sorter->rows.count)
		qsort_r(sorter->rows.items, sorter->rows.count, sizeof(struct kept_row *), compare_rows,
			sorter);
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
