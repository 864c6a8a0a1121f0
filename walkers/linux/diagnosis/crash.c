#include "walkers/linux/diagnosis/crash.h"

#include "walkers/linux/sched/cpus.h"

#define PANIC_PREFIX "Kernel panic - not syncing: "
#define MAX_OOPS_RECORDS 80

struct marker {
	const char *text, *kind;
};

/* The first line of each kind of complaint, most particular first. */
static const struct marker oops_markers[] = {
	{ "stack guard page was hit", "stack_overflow" },
	{ "BUG: soft lockup", "soft_lockup" },
	{ "detected hard LOCKUP", "hard_lockup" },
	{ "detected stall", "rcu_stall" },
	{ "blocked for more than", "hung_task" },
	{ "invoked oom-killer", "oom" },
	{ "kernel BUG at", "bug" },
	{ "WARNING: CPU:", "warning" },
	{ ", CPU#", "warning" },
	{ "BUG: ", "oops" },
	{ "general protection fault", "oops" },
	{ "divide error:", "oops" },
	{ "Unable to handle kernel", "oops" },
	{ 0 },
};

/* The panics that say why. The others follow an oops, or are all that there is to say. */
static const struct marker panic_markers[] = {
	{ "sysrq triggered crash", "sysrq" },	{ "Out of memory", "oom" },
	{ "deadlocked on memory", "oom" },	{ "hung_task", "hung_task" },
	{ "softlockup", "soft_lockup" },	{ "Hard LOCKUP", "hard_lockup" },
	{ "RCU Stall", "rcu_stall" },		{ "panic_on_warn", "warning" },
	{ "stack overflow", "stack_overflow" }, { 0 },
};

static const char *kind_of(const struct marker *markers, const struct log_record *record)
{
	for (; record && record->text && record->facility == 0 && markers->text; markers++)
		if (strstr(record->text, markers->text))
			return markers->kind;
	return NULL;
}

static const char *first_line(struct query *q, const char *text)
{
	return trimmed(q->scratch, text, strcspn(text, "\n"));
}

static void name_crash(struct query *q, const struct log *log, struct crash *crash)
{
	const char *message = crash->panic ? crash->panic->text + strlen(PANIC_PREFIX) : NULL;
	const char *panic_kind = kind_of(panic_markers, crash->panic);
	bool crashed = crash->panic || !crashed_cpu(q).fault;

	if (crashed && crash->last_oops && (!message || starts_with(message, "Fatal exception"))) {
		crash->kind = kind_of(oops_markers, crash->last_oops);
		crash->title = first_line(q, crash->last_oops->text);
	} else if (crashed) {
		crash->kind = panic_kind ? panic_kind : "panic";
		crash->title = arena_printf(q->scratch, "kernel panic: %s",
					    message ? first_line(q, message) : "cause unknown");
	} else {
		crash->kind = "none";
		crash->title = log->fault.kind ? "unknown: the log cannot be read" : "no crash";
	}
}

struct crash identify_crash(struct query *q)
{
	const struct log *log = kernel_log(q);
	struct crash crash = { 0 };

	FOR_EACH_IN(record, log->records) {
		if (record->text && record->facility == 0 && starts_with(record->text, PANIC_PREFIX)) {
			crash.panic = record;
			break;
		}
		if (kind_of(oops_markers, record)) {
			crash.first_oops = crash.first_oops ? crash.first_oops : record;
			crash.last_oops = record;
		}
	}
	name_crash(q, log, &crash);
	return crash;
}

static void walk_panic(struct query *q, struct value input, struct call *call)
{
	const struct log *log = kernel_log(q);
	const struct log_record *end = log->records.items + log->records.count;
	struct crash crash = identify_crash(q);

	query_report(q, log->fault);
	for (const struct log_record *record = crash.first_oops;
	     record && record < end && record != crash.panic && record < crash.first_oops + MAX_OOPS_RECORDS;
	     record++) {
		yield_log_record(q, call, record);
		if (record->text && strstr(record->text, "---[ end trace"))
			break;
	}
	if (crash.panic)
		yield_log_record(q, call, crash.panic);
}

const struct command panic_command = {
	.name = "panic",
	.summary = "the first oops or warning in the log, and the panic",
	.example = "panic",
	.columns = log_columns,
	.view = view_log_record,
	.walk = walk_panic,
};
