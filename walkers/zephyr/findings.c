/* What the report points out. Nothing here is reported: the sections say what could not be read. */
#include "walkers/zephyr/crash.h"
#include "walkers/zephyr/heap.h"

struct findings {
	ARRAY(struct cell) list;
};

struct finding {
	const char *kind, *summary, *command;
	bool certain;
	ARRAY(struct cell) evidence;
};

static void add(struct query *q, struct findings *findings, struct finding finding)
{
	PUSH(q->scratch, &findings->list,
	     RECORD(q, keyed("kind", text_cell(finding.kind)),
		    keyed("certainty", text_cell(finding.certain ? "certain" : "likely")),
		    keyed("summary", text_cell(finding.summary)),
		    keyed("evidence", list_cell(finding.evidence.items, finding.evidence.count)),
		    keyed("command", text_cell(finding.command))));
}

static void add_with(struct query *q, struct findings *findings, struct finding finding, struct cell evidence)
{
	PUSH(q->scratch, &finding.evidence, evidence);
	add(q, findings, finding);
}

static void find_overflow(struct query *q, struct findings *findings, uint64_t thread)
{
	struct overflow overflow = stack_overflow(q, thread);
	struct range stack = stack_range(q, thread);
	const char *size = stack.size ? arena_printf(q->scratch, " of %" PRIu64 " bytes", stack.size) : "";

	if (overflow.happened == YES)
		add_with(q, findings,
			 (struct finding){ "stack_overflow",
					   arena_printf(q->scratch, "Thread %s overflowed its stack%s.",
							thread_label(q, thread), size),
					   arena_printf(q->scratch, "bt %" PRIu64, thread_id(q, thread)),
					   overflow.certain },
			 text_cell(overflow.evidence));
}

static void find_deadlock(struct query *q, struct findings *findings, struct map *seen, uint64_t thread)
{
	struct finding finding = { "deadlock", .command = "locks | where deadlock | bt", .certain = true };
	struct text names = { q->scratch };

	if (map_find(seen, thread) || thread_is_deadlocked(q, thread) != YES)
		return;
	for (struct wait wait; map_add(q->scratch, seen, thread); thread = wait.owner.bits) {
		wait = thread_wait(q, thread);
		text_printf(&names, "%s%s", names.length ? ", " : "", thread_label(q, thread));
		PUSH(q->scratch, &finding.evidence,
		     printf_cell(q, "%s waits for %s (%s %s)", thread_label(q, thread),
				 thread_label(q, wait.owner.bits), wait.kind, address_name(q, wait.object)));
	}
	finding.summary = arena_printf(q->scratch, "Deadlock: %s wait for each other.", text_string(&names));
	add(q, findings, finding);
}

static void find_corrupt_heaps(struct query *q, struct findings *findings)
{
	address_list heaps = static_heaps(q);

	FOR_EACH_IN(address, heaps) {
		struct heap heap = heap_read(q, *address);

		/* The kernel may have stopped in the middle of an allocation. */
		if (heap.fault.kind == FAULT_CORRUPT)
			add_with(q, findings,
				 (struct finding){
					 "heap_corruption",
					 arena_printf(q->scratch, "The heap %s is corrupt.", heap.name),
					 arena_printf(q->scratch, "chunks %s", heap.name) },
				 printf_cell(q, "at 0x%" PRIx64 ", %s", heap.fault.address,
					     heap.fault.detail));
	}
}

static void examine_kernel(struct query *q, struct findings *findings)
{
	address_list threads = all_threads(q);
	struct map deadlocked = { 0 };

	if (crash_of(q)->is_bad_call && firmware(q)->dump)
		add_with(q, findings,
			 (struct finding){ "bad_call",
					   "The CPU ran off the code: by a bad function pointer, or an "
					   "overwritten return address.",
					   "bt" },
			 printf_cell(q, "pc is %s", address_name(q, frame_pc(q, &fault_site(q)->frame))));
	FOR_EACH_IN(thread, threads)
		find_overflow(q, findings, *thread);
	FOR_EACH_IN(thread, threads)
		find_deadlock(q, findings, &deadlocked, *thread);
	find_corrupt_heaps(q, findings);
}

struct cell zephyr_findings(struct query *q)
{
	struct findings findings = { 0 };

	if (elf_mismatch(q))
		add_with(q, &findings,
			 (struct finding){ "wrong_elf", "The ELF file is not the build that ran, so names, "
							"threads and stacks cannot be trusted." },
			 text_cell(elf_mismatch(q)));
	else if (firmware(q)->object && firmware(q)->has_memory)
		(void)CAPTURE_FAULT(q, examine_kernel(q, &findings));
	return list_cell(findings.list.items, findings.list.count);
}
