/* `locks`. */
#include "walkers/zephyr/threads.h"

static bool is_mutex(struct wait wait)
{
	return wait.kind && equal(wait.kind, "mutex");
}

static void yield_lock(struct query *q, struct call *call, uint64_t thread, struct wait wait,
		       struct fault doubt)
{
	struct value waiter = thread ? thread_value(q, thread) : ABSENT, owner = wait.owner;
	struct value count =
		is_mutex(wait) ? GET(q, value_number(q, wait.object), k_mutex, "lock_count") : ABSENT;

	YIELD_ROW(q, call, thread ? waiter : owner, thread_id_cell(q, waiter), thread_name_cell(q, waiter),
		  value_cell(q, CELL_ADDRESS, waiter), doubt.kind ? fault_cell(doubt) : text_cell(wait.kind),
		  address_cell(wait.object), text_cell(symbol_describe(q, wait.object)),
		  thread_id_cell(q, owner), thread_name_cell(q, owner), value_cell(q, CELL_ADDRESS, owner),
		  value_cell(q, CELL_UNSIGNED, count),
		  yes_no_cell(thread ? thread_is_deadlocked(q, thread) : NO));
}

static void walk_locks(struct query *q, struct value input, struct call *call)
{
	address_list threads = all_threads(q), mutexes = static_objects(q, "k_mutex");
	struct map shown = { 0 };

	FOR_EACH_IN(thread, threads) {
		struct wait wait;
		struct fault doubt = CAPTURE_FAULT(q, wait = thread_wait(q, *thread));

		if (!doubt.kind && (!wait.kind || (is_mutex(wait) && value_is_absent(wait.owner))))
			doubt = wait.unconfirmed;
		/* A wait of an unknown kind may be for a mutex. */
		if (wait.queue && (is_mutex(wait) || !wait.kind || call_option(call, "all") ||
				   thread_is_deadlocked(q, *thread) == YES)) {
			map_add(q->scratch, &shown, wait.object);
			yield_lock(q, call, *thread, wait, doubt);
		} else {
			query_report(q, doubt);
		}
	}
	FOR_EACH_IN(mutex, mutexes) {
		struct value owner = AS(q, GET(q, value_number(q, *mutex), k_mutex, "owner?"), k_thread);

		if (!map_find(&shown, *mutex) && value_check(q, owner))
			yield_lock(q, call, 0,
				   (struct wait){ .kind = "mutex", .object = *mutex, .owner = owner },
				   NO_FAULT);
	}
}

const struct command zephyr_locks_command = {
	.name = "locks",
	.summary = "who holds each mutex, and who waits for it",
	.details = "There is a row for each waiter, and one without a waiter for each static mutex that is "
		   "only held.\n"
		   "An item is the waiter, or else the owner. A wait whose kind is not known is shown too.",
	.example = "locks | bt",
	.options =
		(const struct command_option[]){
			{ "all", NULL, "also the waits for semaphores, queues and the rest" }, { 0 } },
	.gives = "k_thread",
	.columns =
		(const struct column[]){
			{ "waiter", CELL_UNSIGNED },
			{ "waiter_comm", CELL_TEXT },
			{ "waiter_task", CELL_ADDRESS, .quiet = true },
			{ "kind", CELL_TEXT },
			{ "lock", CELL_ADDRESS },
			{ "symbol", CELL_TEXT },
			{ "owner", CELL_UNSIGNED },
			{ "owner_comm", CELL_TEXT },
			{ "owner_task", CELL_ADDRESS, .quiet = true },
			{ "lock_count", CELL_UNSIGNED },
			{ "deadlock", CELL_BOOL },
			{ 0 },
		},
	.prepare = prepare_kernel,
	.walk = walk_locks,
};
