#include "walkers/linux/mm/user_space.h"

/* A process's tables have the shape of the kernel's. */
static struct fault user_paging(struct query *q, uint64_t root, struct paging *paging)
{
	struct space *kernel = require_memory(q);
	struct fault fault = space_locate(kernel, root, &root);

	*paging = kernel->paging;
	if (!fault.kind && !paging->levels && paging->complete)
		fault = paging->complete(q, paging);
	paging->root = root;
	paging->user = true;
	return fault_while(q, fault, "cannot find the process's page tables");
}

struct fault mm_memory(struct query *q, struct value mm, struct space **memory)
{
	/* By the address of the root, which on a live kernel stays right when an mm is reused. */
	static const struct memo spaces = { sizeof(struct map) };
	struct value root = value_load(q, GET(q, mm, mm_struct, "pgd"));
	struct paging paging = { 0 };
	struct fault fault = root.fault ? value_fault(root) : user_paging(q, root.bits, &paging);

	*memory = NULL;
	if (fault.kind)
		return fault;

	struct map_entry *entry = map_insert(&q->target->arena, target_memo(q, &spaces), paging.root);

	if (!entry->pointer)
		entry->pointer = space_new_paged(q->target, &paging);
	*memory = entry->pointer;
	return NO_FAULT;
}

struct fault task_memory(struct query *q, struct value task, struct space **memory)
{
	struct value mm = value_load(q, GET(q, task, task_struct, "mm"));

	return mm_memory(q, !mm.fault && !mm.bits ? ABSENT : mm, memory);
}
