#include "core/base/map.h"
#include "core/rows/order.h"
#include "core/rows/total.h"

struct group {
	struct cell key; /* a list with a part for each term */
	uint64_t first_row, count;
	struct total total;
};

struct grouper {
	struct term_list keys;
	struct term summed;
	bool sums;
	struct map by_hash;
	ARRAY(struct group *) groups;
	uint64_t row_count;
};

static void prepare_group(struct query *q, struct call *call)
{
	struct grouper *grouper = NEW(q->lasting, struct grouper);
	const char *summed = call_option(call, "sum");

	grouper->keys = terms_parse(q, call, call->text);
	grouper->sums = summed != NULL;

	struct column *columns = term_columns(q, call, grouper->keys, 2);

	FOR_EACH_IN(key, grouper->keys)
		if (equal(key->name, "count") || (summed && equal(key->name, "sum")))
			query_fail_usage(q, "group adds a column '%s' itself: write 'group %s as NAME'",
					 key->name, key->name);
	columns[grouper->keys.count] = (struct column){ "count", CELL_UNSIGNED };
	if (summed) {
		grouper->summed = term_parse(q, call, summed);
		total_check(q, call, &grouper->summed);
		columns[grouper->keys.count + 1] = (struct column){ "sum", total_kind(&grouper->summed) };
	}
	call->columns = columns;
	call->state = grouper;
}

static struct group *group_of(struct query *q, struct grouper *grouper, struct cell key)
{
	for (uint64_t hash = cell_hash(&key);; hash++) {
		struct map_entry *entry = map_insert(q->lasting, &grouper->by_hash, hash);
		struct group *group = entry->pointer;

		if (!group) {
			entry->pointer = group = NEW(q->lasting, struct group);
			*group = (struct group){ cell_copy(q->lasting, &key), grouper->row_count };
			PUSH(q->lasting, &grouper->groups, group);
		}
		if (cell_compare(&group->key, &key) == 0)
			return group;
	}
}

static void add_to_group(struct query *q, const struct item *item, struct call *call)
{
	struct grouper *grouper = call->state;
	struct cell *parts = NEW_ARRAY(q->scratch, struct cell, grouper->keys.count);

	grouper->row_count++;
	for (size_t i = 0; i < grouper->keys.count; i++) {
		parts[i] = keyed(NULL, term_cell(q, &grouper->keys.items[i], item));
		if (parts[i].fault.kind)
			report_row(q, call, grouper->row_count, parts[i].fault, "is grouped as unreadable");
	}
	struct group *group = group_of(q, grouper, list_cell(parts, grouper->keys.count));

	group->count++;
	if (grouper->sums)
		total_add(q, &group->total, call, grouper->row_count, term_cell(q, &grouper->summed, item));
}

static int compare_groups(const void *first, const void *second)
{
	const struct group *a = *(struct group *const *)first, *b = *(struct group *const *)second;

	return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->first_row, b->first_row);
}

static void yield_groups(struct query *q, struct call *call)
{
	struct grouper *grouper = call->state;
	size_t key_count = grouper->keys.count;
	struct cell *cells = NEW_ARRAY(q->scratch, struct cell, key_count + 2);

	sort_elements(grouper->groups.items, grouper->groups.count, sizeof(struct group *), compare_groups);
	FOR_EACH_IN(group, grouper->groups) {
		memcpy(cells, (*group)->key.parts, key_count * sizeof(*cells));
		cells[key_count] = unsigned_cell((*group)->count);
		cells[key_count + 1] = total_cell(&(*group)->total);
		yield_item(q, call, &(struct item){ ABSENT, call, cells });
	}
}

const struct command group_command = {
	.name = "group",
	.operands = "KEY [as NAME], ...",
	.summary = "a row for each different key, with its count, the commonest first",
	.details = "Rows whose key cannot be read make a group of their own, and are reported.",
	.example = "ps | group state --sum nvcsw",
	.options =
		(const struct command_option[]){ { "sum", "EXPRESSION", "also each group's total of this" },
						 { 0 } },
	.raw_operands = true,
	.prepare = prepare_group,
	.receive = add_to_group,
	.finish = yield_groups,
};
