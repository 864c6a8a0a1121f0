#include "walkers/linux/fs/finds.h"

void finds_add(struct query *q, struct finds *finds, struct value object)
{
	uint64_t address;

	if (value_get(q, object, &address) && address && map_add(q->scratch, &finds->seen, address))
		PUSH(q->scratch, &finds->list, (struct find){ address });
}

static int by_order(const void *a, const void *b)
{
	return COMPARE(((const struct find *)a)->order, ((const struct find *)b)->order);
}

void finds_sort(struct finds *finds)
{
	SORT(finds->list, by_order);
}

static bool next_find(struct iterator *iterator)
{
	const struct finds *finds = iterator->state;

	if (iterator->cursor == finds->list.count)
		return false;
	iterator->index = iterator->cursor++;
	iterator->value = path_follow(iterator->q, iterator->member,
				      value_number(iterator->q, finds->list.items[iterator->index].address));
	return true;
}

struct iterator iterate_finds(struct query *q, const struct finds *finds, const struct path *type)
{
	return (struct iterator){ .q = q,
				  .advance = next_find,
				  .member = type,
				  .state = arena_copy(q->scratch, finds, sizeof(*finds)) };
}
