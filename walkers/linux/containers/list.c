/*
 * A step is taken only if the next node points back. That also rules out cycles: the node where one closes
 * would need two predecessors.
 */
#include "walkers/linux/linux.h"

enum {
	NEXT,
	PREVIOUS
};

/* What lies beyond a break, last entry first. */
struct list_tail {
	ARRAY(uint64_t) nodes;
};

static struct fault step(struct iterator *iterator, uint64_t node, unsigned direction, uint64_t *neighbour)
{
	struct query *q = iterator->q;
	struct fault fault = read_link(q, iterator->container, node, direction, neighbour);
	uint64_t back = 0;

	if (fault.kind)
		return fault;
	fault = read_link(q, iterator->container, *neighbour, !direction, &back);
	if (fault.kind == FAULT_UNMAPPED || (!fault.kind && back != node))
		return broken_link(q, node, "a list is broken");
	return fault;
}

static bool next_in_tail(struct iterator *iterator)
{
	struct list_tail *tail = iterator->state;

	return tail->nodes.count && give_entry(iterator, tail->nodes.items[--tail->nodes.count]);
}

static bool recover_tail(struct iterator *iterator)
{
	struct query *q = iterator->q;
	struct list_tail *tail = NEW(q->scratch, struct list_tail);
	uint64_t head = iterator->container.bits, node = head;

	while (!step(iterator, node, PREVIOUS, &node).kind && node != iterator->cursor && node != head) {
		query_step(q);
		PUSH(q->scratch, &tail->nodes, node);
	}
	iterator->state = tail;
	iterator->advance = next_in_tail;
	return next_in_tail(iterator);
}

static bool next_in_list(struct iterator *iterator)
{
	uint64_t node;

	if (!query_report(iterator->q, step(iterator, iterator->cursor, NEXT, &node)))
		return recover_tail(iterator);
	return node != iterator->container.bits && give_entry(iterator, node);
}

struct iterator iterate_list(struct query *q, struct value head, const struct path *member)
{
	return iterate_linked(q, head, member, next_in_list);
}

static bool next_in_hlist(struct iterator *iterator)
{
	struct query *q = iterator->q;
	uint64_t node, back = 0;

	if (!query_report(q, read_link(q, iterator->container, iterator->cursor, NEXT, &node)))
		return false;
	/* A "nulls" list ends with an odd marker. */
	if (!node || node & 1)
		return false;

	struct fault fault = read_link(q, iterator->container, node, PREVIOUS, &back);

	if (fault.kind == FAULT_UNMAPPED || (!fault.kind && back != iterator->cursor) ||
	    node == iterator->container.bits)
		fault = broken_link(q, iterator->cursor, "a hash list is broken");
	return query_report(q, fault) && give_entry(iterator, node);
}

struct iterator iterate_hlist(struct query *q, struct value head, const struct path *member)
{
	return iterate_linked(q, head, member, next_in_hlist);
}
