/* Which limit was hit, and who holds the memory. See docs/out-of-memory.md. */
#include "walkers/linux/diagnosis/findings.h"
#include "walkers/linux/diagnosis/logged_oom.h"
#include "walkers/linux/mm/meminfo.h"
#include "walkers/linux/sched/clock.h"

#define MAX_LISTED 5
/* An older kill that the machine survived is history, and no finding of its own. */
#define RECENT (60 * (uint64_t)1000000000)
#define LEAST_UNACCOUNTED_KIB (64 * KIB)

static const char *either_command(struct query *q, const char *for_dump)
{
	return q->target->image->text ? "panic" : for_dump;
}

static const char *task_size_text(struct query *q, const struct holdings *holdings, const struct holder *task)
{
	return holdings->tasks_in_pages ? arena_printf(q->scratch, "%" PRIu64 " pages", task->size)
					: kib_text(q, task->size);
}

static const char *share_text(struct query *q, uint64_t kib, const struct holdings *holdings)
{
	return arena_printf(q->scratch, "%s of %s (%u%%)", kib_text(q, kib), kib_text(q, holdings->total),
			    percent_of(kib, holdings->total));
}

/* Adds a line of evidence, and gives the same for programs. */
static struct cell list_largest(struct query *q, struct finding *finding, const char *what,
				const struct holders *holders, bool in_pages)
{
	struct text line = { q->scratch };
	ARRAY(struct cell) cells = { 0 };

	for (size_t i = 0; i < MIN(holders->count, MAX_LISTED) && holders->items[i].size; i++) {
		const struct holder *holder = &holders->items[i];

		text_printf(&line, "%s%s ", i ? ", " : "", holder->name);
		if (holder->pid)
			text_printf(&line, "(PID %" PRIu64 ") ", holder->pid);
		text_add(&line, in_pages ? arena_printf(q->scratch, "%" PRIu64 " pages", holder->size)
					 : kib_text(q, holder->size));
		PUSH(q->scratch, &cells,
		     RECORD(q, keyed("name", text_cell(holder->name)),
			    keyed("kib", in_pages ? NULL_CELL : unsigned_cell(holder->size)),
			    keyed("pid", holder->pid ? unsigned_cell(holder->pid) : NULL_CELL)));
	}
	if (cells.count)
		add_evidence(q, finding, "largest %s: %s", what, text_string(&line));
	return list_cell(cells.items, cells.count);
}

static struct holders largest_uses(struct query *q, const struct holdings *holdings)
{
	struct holders uses = { 0 };

	for (enum memory_use use = 0; use < USE_COUNT; use++)
		PUSH(q->scratch, &uses, { memory_use_name(use), holdings->uses[use] });
	sort_holders(&uses);
	return uses;
}

static const char *describe_task(struct query *q, const struct holdings *holdings, const struct holder *task)
{
	if (task->count > 1)
		return arena_printf(q->scratch,
				    "%" PRIu64 " processes named %s, with %s resident between them",
				    task->count, task->name, task_size_text(q, holdings, task));
	return arena_printf(q->scratch, "%s (PID %" PRIu64 "), with %s resident", task->name, task->pid,
			    task_size_text(q, holdings, task));
}

static const char *describe_holder(struct query *q, const struct holdings *holdings,
				   struct main_holder holder)
{
	if (holder.use == USE_COUNT)
		return arena_printf(q->scratch, "The largest user is %s.",
				    describe_task(q, holdings, holder.task));
	if (holder.cache)
		return arena_printf(q->scratch, "The slab cache %s holds %s%s.", holder.cache->name,
				    share_text(q, holder.cache->size, holdings),
				    holder.cache->count ? arena_printf(q->scratch, ", in %" PRIu64 " objects",
								       holder.cache->count)
							: "");

	const char *share = share_text(q, holdings->uses[holder.use], holdings);

	if (holder.mount)
		return arena_printf(q->scratch, "Shmem holds %s, led by the tmpfs on %s, with %s of files.",
				    share, holder.mount->name, kib_text(q, holder.mount->size));
	if (holder.task)
		return arena_printf(q->scratch, "Processes hold %s, led by %s.", share,
				    describe_task(q, holdings, holder.task));
	if (holder.use == USE_UNACCOUNTED)
		return arena_printf(q->scratch, "%s is unaccounted: kernel code holds it, and not a process.",
				    share);
	return arena_printf(q->scratch, "The largest use of memory is %s%s: %s.", memory_use_name(holder.use),
			    holder.use == USE_SHMEM ? " (tmpfs files and shared memory)" : "", share);
}

static void explain_unaccounted(struct query *q, struct finding *finding, const struct holdings *holdings)
{
	add_evidence(q, finding,
		     "no counter covers pages that are taken directly: by drivers, network and pipe buffers, "
		     "trace buffers, a balloon or ZFS");
	if (holdings->from_log)
		add_evidence(
			q, finding,
			"in the kernel's report, vmalloc, per-CPU and compressed memory may be part of it");
}

static void report_holder(struct query *q, struct diagnosis *diagnosis, const struct holdings *holdings)
{
	struct main_holder holder = find_main_holder(q, holdings);

	if (holder.use == USE_COUNT && !holder.task)
		return;

	uint64_t kib = holder.cache		? holder.cache->size
		       : holder.use < USE_COUNT ? holdings->uses[holder.use]
						: 0;
	bool is_clear = kib > holdings->total / 2 && holder.use != USE_UNACCOUNTED;
	struct finding *finding = add_finding(q, diagnosis, "memory_holder", is_clear ? CERTAIN : LIKELY,
					      "%s", describe_holder(q, holdings, holder));
	const char *command = memory_use_command(holder.use == USE_COUNT ? USE_ANONYMOUS : holder.use);
	struct holders by_use = largest_uses(q, holdings);
	struct cell uses = list_largest(q, finding, "uses", &by_use, false);
	struct cell tasks = list_largest(q, finding, "tasks", &holdings->tasks, holdings->tasks_in_pages);
	struct cell caches = list_largest(q, finding, "slab caches", &holdings->caches, false);
	struct cell cgroups = list_largest(q, finding, "cgroups", &holdings->cgroups, false);
	struct cell mounts = list_largest(q, finding, "tmpfs mounts", &holdings->tmpfs_mounts, false);

	if (holder.use == USE_UNACCOUNTED)
		explain_unaccounted(q, finding, holdings);
	finding->command = either_command(q, command ? command : "balance");
	finding->data = RECORD(
		q, keyed("use", text_cell(holder.use < USE_COUNT ? memory_use_name(holder.use) : NULL)),
		keyed("cache", text_cell(holder.cache ? holder.cache->name : NULL)),
		keyed("pid", holder.task ? unsigned_cell(holder.task->pid) : NULL_CELL), keyed("uses", uses),
		keyed("tasks", tasks), keyed("caches", caches), keyed("cgroups", cgroups),
		keyed("tmpfs_mounts", mounts));
}

static const char *or_unknown(const char *text)
{
	return text ? text : "(not in the log)";
}

/* A kernel that panics does not say whether nodes were the constraint, and none says so of zones. */
static bool has_much_free(const struct holdings *holdings)
{
	return holdings->uses[USE_FREE] > holdings->total / 5;
}

static const char *describe_limit(struct query *q, const struct logged_oom *oom)
{
	const struct holdings *holdings = &oom->holdings;

	if (oom->scope == OOM_CGROUP && oom->has_limit)
		return arena_printf(q->scratch, "The cgroup %s reached its limit of %s%s, with %s in use.",
				    or_unknown(oom->cgroup), kib_text(q, oom->limit_kib),
				    oom->limit_has_swap ? " for memory and swap" : "",
				    kib_text(q, oom->usage_kib));
	if (oom->scope == OOM_CGROUP)
		return arena_printf(q->scratch, "The cgroup %s reached its memory limit.",
				    or_unknown(oom->cgroup));
	if (oom->scope == OOM_CPUSET)
		return arena_printf(q->scratch,
				    "Memory ran out on the NUMA nodes that the cpuset %s allows: %s.",
				    or_unknown(oom->cpuset), or_unknown(oom->nodes));
	if (oom->scope == OOM_MEMPOLICY)
		return arena_printf(q->scratch,
				    "Memory ran out on the NUMA nodes that a memory policy allows: %s.",
				    or_unknown(oom->nodes));
	if (oom->scope == OOM_BY_HAND)
		return "The OOM killer was started by hand, with sysrq-f.";
	if (!holdings->total)
		return "The kernel ran out of memory.";
	if (has_much_free(holdings))
		return arena_printf(q->scratch, "Memory ran out although %s was free: the allocation %s.",
				    share_text(q, holdings->uses[USE_FREE], holdings),
				    oom->order > 0 ? "needed contiguous pages, or certain zones or nodes"
						   : "could use only certain zones or nodes");
	return arena_printf(q->scratch, "The machine ran out of memory: %s was free.",
			    share_text(q, holdings->uses[USE_FREE], holdings));
}

static void add_circumstances(struct query *q, struct finding *finding, const struct complaint *complaint,
			      const struct logged_oom *oom)
{
	struct cell time = number_cell(CELL_TIME, complaint->first->time);
	const char *text = complaint->first->text;

	if (!complaint_is(complaint, "oom") || oom->scope == OOM_BY_HAND || complaint->pid == UNKNOWN_ID)
		add_evidence(q, finding, "[%s] %.*s", cell_format(q->scratch, &time),
			     (int)strcspn(text, "\n"), text);
	else
		add_evidence(q, finding,
			     "[%s] the allocation that failed was by %s (PID %" PRId64
			     "), which need not be at fault: order %" PRId64 ", flags %s",
			     cell_format(q->scratch, &time), or_unknown(complaint->comm), complaint->pid,
			     oom->order, or_unknown(oom->flags));
	if (oom->has_swap_figures && oom->swap_kib)
		add_evidence(q, finding, "%s of %s of swap was free", kib_text(q, oom->free_swap_kib),
			     kib_text(q, oom->swap_kib));
	else if (oom->has_swap_figures)
		add_evidence(q, finding, "there is no swap");
	if (oom->victim)
		add_evidence(q, finding, "the kernel killed %s (PID %" PRIu64 ")", oom->victim,
			     oom->victim_pid);
}

static void report_limit(struct query *q, struct diagnosis *diagnosis, const struct complaint *complaint,
			 const struct logged_oom *oom)
{
	static const struct {
		const char *name, *command;
	} scopes[] = {
		[OOM_MACHINE] = { "machine", "balance" },
		[OOM_CGROUP] = { "cgroup", "cgroups | where limit_kib" },
		[OOM_CPUSET] = { "cpuset", "zones" },
		[OOM_MEMPOLICY] = { "mempolicy", "zones" },
		[OOM_BY_HAND] = { "sysrq", "balance" },
	};
	const struct complaint *panic = diagnosis->crash.panic;
	struct finding *finding =
		add_finding(q, diagnosis, "out_of_memory", CERTAIN, "%s", describe_limit(q, oom));
	bool is_partly_free = oom->scope == OOM_MACHINE && has_much_free(&oom->holdings);

	add_circumstances(q, finding, complaint, oom);
	if (panic && strstr(panic->first->text, "panic_on_oom"))
		add_evidence(q, finding, "it was fatal only because panic_on_oom is set");
	finding->command = either_command(q, is_partly_free ? "zones" : scopes[oom->scope].command);
	finding->data =
		RECORD(q, keyed("scope", text_cell(complaint == panic ? NULL : scopes[oom->scope].name)),
		       keyed("cgroup", text_cell(oom->cgroup)), keyed("nodes", text_cell(oom->nodes)),
		       keyed("limit_kib", oom->has_limit ? unsigned_cell(oom->limit_kib) : NULL_CELL),
		       keyed("usage_kib", oom->has_limit ? unsigned_cell(oom->usage_kib) : NULL_CELL),
		       keyed("killed_pid", oom->victim ? unsigned_cell(oom->victim_pid) : NULL_CELL));
}

static bool has_counters(struct query *q)
{
	return !q->target->image->text && !SIZE_OF(q, zone).fault;
}

static struct holders or_logged(struct holders from_dump, struct holders logged)
{
	return from_dump.count ? from_dump : logged;
}

static void complete_from_dump(struct query *q, struct logged_oom *oom)
{
	struct holdings *holdings = &oom->holdings;

	if (oom->scope == OOM_MACHINE) {
		read_uses(q, holdings);
		holdings->caches = or_logged(largest_caches(q), holdings->caches);
		if (find_main_holder(q, holdings).use == USE_SHMEM)
			holdings->tmpfs_mounts = largest_tmpfs_mounts(q);
	} else if (!oom->cgroup) {
		return;
	}
	holdings->tasks = or_logged(largest_tasks(q, oom->cgroup), holdings->tasks);
	holdings->cgroups = largest_cgroups(q, oom->cgroup);
}

/* The report that the crash is named after, or else one from just before the crash or the snapshot. */
static const struct complaint *relevant_oom(struct query *q, const struct crash *crash)
{
	const struct complaints *all = kernel_complaints(q);
	const struct complaint *last = NULL;
	uint64_t now = crash->cause ? crash->cause->first->time : 0;

	if (equal(crash->kind, "oom"))
		return crash->cause;
	FOR_EACH_IN(complaint, *all)
		if (complaint_is(complaint, "oom") && (!crash->cause || complaint < crash->cause))
			last = complaint;
	if (last && !crash->cause && !value_peek(q, scheduler_time(q), &now))
		return NULL;
	/* A log without times cannot tell how long ago it was. */
	return last && now && now <= last->first->time + RECENT ? last : NULL;
}

/* A machine may thrash for hours without a kill, until somebody crashes it. */
static void examine_shortage(struct query *q, struct diagnosis *diagnosis)
{
	struct logged_oom state = { OOM_MACHINE };
	const struct holdings *holdings = &state.holdings;
	uint64_t available;

	read_uses(q, &state.holdings);
	if (!holdings->total || !value_peek(q, meminfo_kib(q, "MemAvailable"), &available))
		return;

	uint64_t usable = holdings->total - MIN(holdings->total, holdings->uses[USE_HUGETLB]);

	if (available < usable / 100) {
		struct finding *finding = add_finding(q, diagnosis, "low_memory", CERTAIN,
						      "Memory is nearly used up: %s is available.",
						      share_text(q, available, holdings));

		add_evidence(q, finding, "%s is free, and the page cache has %s",
			     kib_text(q, holdings->uses[USE_FREE]),
			     kib_text(q, holdings->uses[USE_PAGE_CACHE]));
		finding->command = "balance";
	} else if (holdings->uses[USE_UNRECLAIMABLE_SLAB] <= holdings->total / 2) {
		return;
	}
	complete_from_dump(q, &state);
	report_holder(q, diagnosis, holdings);
}

void examine_out_of_memory(struct query *q, struct diagnosis *diagnosis)
{
	const struct complaint *complaint = relevant_oom(q, &diagnosis->crash);

	if (!complaint) {
		if (has_counters(q))
			examine_shortage(q, diagnosis);
		return;
	}

	/* The panic may be all that the log has left of it. */
	struct logged_oom oom = complaint_is(complaint, "oom") ? read_logged_oom(q, complaint)
							       : (struct logged_oom){ OOM_MACHINE };

	report_limit(q, diagnosis, complaint, &oom);
	/* After a kill the dump shows another state than the one that ran out. */
	if (complaint == diagnosis->crash.cause && !oom.victim && has_counters(q))
		complete_from_dump(q, &oom);
	if (oom.scope != OOM_BY_HAND || complaint == diagnosis->crash.cause)
		report_holder(q, diagnosis, &oom.holdings);
	else if (has_counters(q))
		examine_shortage(q, diagnosis);
}

static bool blames_unaccounted(const struct diagnosis *diagnosis)
{
	FOR_EACH_IN(finding, diagnosis->findings) {
		const struct cell *use =
			equal((*finding)->kind, "memory_holder") ? cell_part(&(*finding)->data, "use") : NULL;

		if (use && use->kind == CELL_TEXT && equal(use->text, memory_use_name(USE_UNACCOUNTED)))
			return true;
	}
	return false;
}

void examine_unaccounted_memory(struct query *q, struct diagnosis *diagnosis)
{
	struct holdings holdings = { 0 };

	if (has_counters(q) && !blames_unaccounted(diagnosis))
		read_uses(q, &holdings);

	uint64_t kib = holdings.uses[USE_UNACCOUNTED];

	if (kib < MAX(holdings.total / 4, LEAST_UNACCOUNTED_KIB))
		return;

	struct finding *finding = add_finding(q, diagnosis, "unaccounted_memory", LIKELY,
					      "Kernel code may be leaking pages: %s is unaccounted.",
					      share_text(q, kib, &holdings));

	explain_unaccounted(q, finding, &holdings);
	finding->command = "balance";
	finding->data = RECORD(q, keyed("kib", unsigned_cell(kib)));
}
