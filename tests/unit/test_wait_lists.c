/* From a waiter on a stack to its lock, in both layouts of a wait list and on every machine. */
#include "tests/kit/kit.h"
#include "walkers/linux/locks/wait_lists.h"

#define WAITERS 3
#define HAS_WAITERS 1

struct queue {
	uint64_t lock, tasks[WAITERS], waiters[WAITERS];
};

/* A mutex and a semaphore here are a state word, a spare word, and the list or the pointer. */
static void declare_types(struct kit *kit, bool is_headless)
{
	struct kit_btf *btf = &kit->btf;
	uint32_t size = kit->word, word = kit_int(btf, "long", size, true), pointer = kit_pointer(btf, 0);
	uint32_t link = kit_pointer(btf, kit_next_id(btf) + 1);
	uint32_t list =
		kit_struct(btf, "list_head", 2 * size, FIELDS({ "next", link }, { "prev", link, size }));
	uint32_t atomic = kit_struct(btf, NULL, size, FIELDS({ "counter", word }));
	struct kit_field waits = { is_headless ? "first_waiter" : "wait_list", is_headless ? pointer : list,
				   2 * size };

	kit_struct(btf, "task_struct", size, FIELDS({ "stack", pointer }));
	kit_struct(btf, "mutex", 4 * size, FIELDS({ "owner", atomic }, waits));
	kit_struct(btf, "semaphore", 4 * size, FIELDS({ "count", word }, waits));
	kit_struct(btf, "mutex_waiter", 3 * size, FIELDS({ "list", list }, { "task", pointer, 2 * size }));
	kit_struct(btf, "semaphore_waiter", 3 * size,
		   FIELDS({ "list", list }, { "task", pointer, 2 * size }));
}

static void link_nodes(struct kit *kit, uint64_t from, uint64_t to)
{
	kit_put_word(kit, from, to);
	kit_put_word(kit, to + kit->word, from);
}

static struct queue make_queue(struct kit *kit, bool is_headless)
{
	struct queue queue = { kit_alloc_pages(kit, 2) + KIT_PAGE };
	uint64_t word = kit->word, head = queue.lock + 2 * word;

	declare_types(kit, is_headless);
	kit_put_word(kit, queue.lock, HAS_WAITERS);
	for (size_t i = 0; i < WAITERS; i++) {
		uint64_t stack = kit_alloc_pages(kit, 1);

		queue.tasks[i] = kit_alloc(kit, word);
		queue.waiters[i] = stack + 256;
		kit_put_word(kit, queue.tasks[i], stack);
		kit_put_word(kit, queue.waiters[i] + 2 * word, queue.tasks[i]);
		link_nodes(kit, i ? queue.waiters[i - 1] : head, queue.waiters[i]);
	}
	link_nodes(kit, queue.waiters[WAITERS - 1], is_headless ? queue.waiters[0] : head);
	return queue;
}

/* The last waiter's lock, if its task has `held` in a register. */
static struct value awaited(struct query *q, struct kit *kit, const struct queue *queue, enum lock_kind kind,
			    uint64_t held)
{
	uint64_t task = queue->tasks[WAITERS - 1], waiter = queue->waiters[WAITERS - 1];
	struct sleeper sleeper = { AS(q, value_number(q, task), task_struct) };

	/* Decoys: a saved pointer to the task, and one into the ring. */
	PUSH(q->scratch, &sleeper.words, { task, waiter - 64 });
	PUSH(q->scratch, &sleeper.words, { waiter });
	PUSH(q->scratch, &sleeper.words, { held });
	PUSH(q->scratch, &sleeper.words, { task, waiter + 2 * (uint64_t)kit->word });
	return find_awaited(q, &sleeper, kind, &(struct map){ 0 }).lock;
}

static void the_ring_leads_to_the_lock(struct query *q, struct kit *kit)
{
	struct queue queue = make_queue(kit, false);

	assert_value(q, awaited(q, kit, &queue, LOCK_MUTEX, 0), queue.lock);
	/* A free semaphore and an uncontended mutex have no waiters. */
	assert_fault(value_fault(awaited(q, kit, &queue, LOCK_SEMAPHORE, 0)), FAULT_CORRUPT);
	kit_put_word(kit, queue.lock, 0);
	assert_value(q, awaited(q, kit, &queue, LOCK_SEMAPHORE, 0), queue.lock);
	assert_fault(value_fault(awaited(q, kit, &queue, LOCK_MUTEX, 0)), FAULT_CORRUPT);
}

static void a_pointer_at_or_into_the_lock_finds_it(struct query *q, struct kit *kit)
{
	struct queue queue = make_queue(kit, true);

	assert_value(q, awaited(q, kit, &queue, LOCK_MUTEX, queue.lock), queue.lock);
	assert_value(q, awaited(q, kit, &queue, LOCK_MUTEX, queue.lock + kit->word), queue.lock);
	assert_fault(value_fault(awaited(q, kit, &queue, LOCK_MUTEX, queue.lock + 256)), FAULT_CORRUPT);
}

static void a_waiter_that_has_left_the_list_has_no_lock(struct query *q, struct kit *kit)
{
	struct queue queue = make_queue(kit, false);

	link_nodes(kit, queue.waiters[WAITERS - 2], queue.lock + 2 * (uint64_t)kit->word);
	assert_fault(value_fault(awaited(q, kit, &queue, LOCK_MUTEX, queue.lock)), FAULT_CORRUPT);
}

static void a_lost_lock_is_said_to_be_lost(struct query *q, struct kit *kit)
{
	struct queue queue = make_queue(kit, false);

	kit_lose(kit, queue.lock, FAULT_EXCLUDED);
	assert_fault(value_fault(awaited(q, kit, &queue, LOCK_MUTEX, queue.lock)), FAULT_EXCLUDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_EVERY_MACHINE(the_ring_leads_to_the_lock),
		ON_EVERY_MACHINE(a_pointer_at_or_into_the_lock_finds_it),
		ON_EVERY_MACHINE(a_waiter_that_has_left_the_list_has_no_lock),
		ON_EVERY_MACHINE(a_lost_lock_is_said_to_be_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
