#include "walkers/linux/mm/collected.h"

static bool next_collected(struct iterator *iterator)
{
	const struct collected *collected = iterator->state;

	if (iterator->cursor == collected->addresses.count)
		return false;
	iterator->index = iterator->cursor++;
	iterator->value =
		path_container(iterator->q, iterator->member,
			       value_number(iterator->q, collected->addresses.items[iterator->index]));
	return true;
}

struct iterator iterate_collected(struct query *q, struct collected *collected, const struct path *member)
{
	return (struct iterator){ .q = q, .advance = next_collected, .member = member, .state = collected };
}
