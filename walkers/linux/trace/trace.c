/* The `trace` command: its options, its rows, and the files that it writes. */
#include "walkers/linux/trace/trace.h"

#include <ctype.h>

#include "core/base/file.h"
#include "walkers/linux/sched/cpus.h"
#include "walkers/linux/trace/fields.h"
#include "walkers/linux/trace/rings.h"

#define NANOSECONDS 1000000000
#define HALF_MICROSECOND 500

enum record_flag {
	IN_HARD_INTERRUPT = 0x08,
	IN_SOFT_INTERRUPT = 0x10,
	IN_NMI = 0x40,
};

/* Each is also an option of the command, whose argument names the file. */
static const struct export
{
	const char *option;
	trace_exporter *write;
}
exports[] = {
	{ "chrome", write_chrome_trace },
	{ "tfile", write_gdb_trace },
};

/* Times are shown rounded, so a time as it is shown stands for all that round to it. */
static uint64_t time_option(struct query *q, const struct call *call, const char *name, bool is_end)
{
	const char *text = call_option(call, name), *next = text;
	uint64_t time = 0, unit = NANOSECONDS;

	if (!text)
		return is_end ? UINT64_MAX : 0;
	for (; isdigit((unsigned char)*next) && next < text + 10; next++)
		time = 10 * time + (uint64_t)(*next - '0') * NANOSECONDS;
	for (next += *next == '.';
	     isdigit((unsigned char)*next) && unit > 1 && memchr(text, '.', (size_t)(next - text)); next++)
		time += (uint64_t)(*next - '0') * (unit /= 10);
	if (*next || !strpbrk(text, "0123456789"))
		query_fail_usage(q,
				 "trace: --%s takes seconds as the records show them, such as 12.5, not '%s'",
				 name, text);
	if (unit < 2 * HALF_MICROSECOND)
		return time;
	return is_end ? time + HALF_MICROSECOND - 1 : time - MIN(time, HALF_MICROSECOND);
}

struct trace_filter filter_of_call(struct query *q, const struct call *call)
{
	struct trace_filter filter = {
		.instance = call_option(call, "instance"),
		.event = call_option(call, "event"),
		.function = call_option(call, "function"),
		.comm = call_option(call, "comm"),
		.by_cpu = call_option(call, "cpu"),
		.by_pid = call_option(call, "pid"),
		.by_time = call_option(call, "since") || call_option(call, "until"),
		.cpu = call_option_number(q, call, "cpu", 0),
		.pid = call_option_number(q, call, "pid", 0),
		.since = time_option(q, call, "since", false),
		.until = time_option(q, call, "until", true),
		.last = call_option_number(q, call, "last", 0),
	};

	if (call_option(call, "last") && !filter.last)
		query_fail_usage(q, "trace: --last takes a number from 1 up");
	if (filter.since > filter.until)
		query_fail_usage(q, "trace: --since is later than --until");
	return filter;
}

static void check_filter(struct query *q, const struct trace_filter *filter)
{
	bool cpu_exists = false;

	if (filter->by_cpu) {
		struct fault fault = CAPTURE_FAULT(q, FOR_EACH(cpu, iterate_possible_cpus(q)) cpu_exists |=
						      cpu.index == filter->cpu);

		if (!cpu_exists && !fault.kind)
			query_fail(q, "there is no CPU %" PRIu64 "; see 'cpus'", filter->cpu);
	}
	if (!filter->by_time)
		return;

	struct trace_rings rings;

	(void)CAPTURE_FAULT(q, rings = trace_rings(q, filter));
	FOR_EACH_IN(ring, rings)
		if (!ring->instance->counts_nanoseconds)
			query_fail(q,
				   "the clock of the instance %s does not count seconds: choose another with "
				   "--instance, or use 'trace | where time > N'",
				   ring->instance->name);
}

/* NULL if there can be none: --crashed is for the report, which suits any kernel. */
struct trace_reader *open_selected_records(struct query *q, const struct call *call)
{
	struct trace_filter filter = filter_of_call(q, call);

	check_filter(q, &filter);
	if (call_option(call, "crashed")) {
		filter.by_cpu = true;
		if (kernel_lacks_tracing(q) || !value_get(q, crashed_cpu(q), &filter.cpu))
			return NULL;
	}
	struct trace_reader *reader = trace_open(q, &filter);
	uint64_t lost = filter.last ? 0 : trace_lost(reader);

	if (lost)
		query_notify(q, "%" PRIu64 " records were lost to full buffers; see 'trace --buffers'", lost);
	return reader;
}

struct cell trace_time_cell(const struct trace_instance *instance, uint64_t time)
{
	return instance->counts_nanoseconds ? number_cell(CELL_TIME, (time + HALF_MICROSECOND) / 1000 * 1000)
					    : unsigned_cell(time);
}

struct shown_record {
	struct trace_names *names;
	const struct trace_record *record;
};

static const struct trace_record *record_of(const struct item *item)
{
	return ((const struct shown_record *)item->context)->record;
}

static struct trace_names *names_of(const struct item *item)
{
	return ((const struct shown_record *)item->context)->names;
}

static struct cell time_cell(struct query *q, const struct item *item)
{
	return trace_time_cell(record_of(item)->instance, record_of(item)->time);
}

static struct cell exact_time_cell(struct query *q, const struct item *item)
{
	return record_of(item)->instance->counts_nanoseconds ? unsigned_cell(record_of(item)->time)
							     : NULL_CELL;
}

static struct cell elapsed_cell(struct query *q, const struct item *item)
{
	const struct trace_record *record = record_of(item);

	return record->has_previous && record->instance->counts_nanoseconds ? unsigned_cell(record->elapsed)
									    : NULL_CELL;
}

static struct cell cpu_cell(struct query *q, const struct item *item)
{
	return unsigned_cell(record_of(item)->cpu);
}

static struct cell pid_cell(struct query *q, const struct item *item)
{
	return signed_cell(record_of(item)->pid);
}

static struct cell comm_cell(struct query *q, const struct item *item)
{
	return *comm_of_record(q, names_of(item), record_of(item));
}

static struct cell event_cell(struct query *q, const struct item *item)
{
	return text_cell(record_of(item)->format ? record_of(item)->format->name : NULL);
}

static struct cell system_cell(struct query *q, const struct item *item)
{
	return text_cell(record_of(item)->format ? record_of(item)->format->system : NULL);
}

static struct cell kind_cell(struct query *q, const struct item *item)
{
	return unsigned_cell(record_of(item)->format ? record_of(item)->format->kind : FORMAT_EVENT);
}

static struct cell function_cell(struct query *q, const struct item *item)
{
	return text_cell(record_of(item)->ip ? function_at(q, names_of(item), record_of(item)->ip)->name
					     : NULL);
}

static struct cell module_cell(struct query *q, const struct item *item)
{
	return text_cell(record_of(item)->ip ? function_at(q, names_of(item), record_of(item)->ip)->module
					     : NULL);
}

static struct cell caller_cell(struct query *q, const struct item *item)
{
	return text_cell(record_of(item)->caller
				 ? function_at(q, names_of(item), record_of(item)->caller)->name
				 : NULL);
}

static struct cell ip_cell(struct query *q, const struct item *item)
{
	return record_of(item)->ip ? address_cell(record_of(item)->ip) : NULL_CELL;
}

static struct cell caller_ip_cell(struct query *q, const struct item *item)
{
	return record_of(item)->caller ? address_cell(record_of(item)->caller) : NULL_CELL;
}

static struct cell fields_cell(struct query *q, const struct item *item)
{
	return record_fields(q, names_of(item), record_of(item));
}

static struct cell types_cell(struct query *q, const struct item *item)
{
	return record_field_types(q, names_of(item), record_of(item));
}

static struct cell instance_cell(struct query *q, const struct item *item)
{
	return text_cell(record_of(item)->instance->name);
}

static struct cell lost_cell(struct query *q, const struct item *item)
{
	return unsigned_cell(record_of(item)->lost_before);
}

static struct cell context_cell(struct query *q, const struct item *item)
{
	uint8_t flags = record_of(item)->flags;

	return text_cell(flags & IN_NMI		     ? "nmi"
			 : flags & IN_HARD_INTERRUPT ? "hardirq"
			 : flags & IN_SOFT_INTERRUPT ? "softirq"
						     : "task");
}

static const struct column record_columns[] = {
	[COLUMN_TIME] = { "time", CELL_TIME, .derive = time_cell },
	[COLUMN_CPU] = { "cpu", CELL_UNSIGNED, .derive = cpu_cell },
	[COLUMN_PID] = { "pid", CELL_SIGNED, .derive = pid_cell },
	[COLUMN_COMM] = { "comm", CELL_TEXT, .derive = comm_cell },
	[COLUMN_EVENT] = { "event", CELL_TEXT, .derive = event_cell },
	[COLUMN_FUNCTION] = { "function", CELL_TEXT, .derive = function_cell },
	[COLUMN_CALLER] = { "caller", CELL_TEXT, .derive = caller_cell },
	[COLUMN_FIELDS] = { "fields", CELL_RECORD, .derive = fields_cell },
	[COLUMN_INSTANCE] = { "instance", CELL_TEXT, .derive = instance_cell },
	[COLUMN_MODULE] = { "module", CELL_TEXT, .derive = module_cell },
	[COLUMN_ELAPSED] = { "elapsed_ns", CELL_UNSIGNED, .derive = elapsed_cell },
	[COLUMN_LOST] = { "lost", CELL_UNSIGNED, .derive = lost_cell },
	[COLUMN_KIND] = { "kind", CELL_UNSIGNED, .derive = kind_cell, .view_only = true },
	{ "time_ns", CELL_UNSIGNED, .derive = exact_time_cell, .quiet = true },
	{ "system", CELL_TEXT, .derive = system_cell, .quiet = true },
	{ "context", CELL_TEXT, .derive = context_cell, .option = "verbose" },
	{ "ip", CELL_ADDRESS, .derive = ip_cell, .option = "verbose" },
	{ "caller_ip", CELL_ADDRESS, .derive = caller_ip_cell, .option = "verbose" },
	{ "types", CELL_RECORD, .derive = types_cell, .option = "verbose" },
	{ 0 },
};

static void walk_records(struct query *q, struct value input, struct call *call)
{
	struct trace_reader *reader = open_selected_records(q, call);

	if (!reader)
		return;
	for (struct shown_record shown = { trace_names_of(reader) }; (shown.record = trace_next(reader));)
		YIELD_WITH(q, call, ABSENT, &shown);
}

static void write_export(struct query *q, struct value input, struct call *call)
{
	const struct export *export = call->state;
	const char *path = call_option(call, export->option);
	struct output_file *file = output_file_create(q, path);
	struct trace_reader *reader = open_selected_records(q, call);

	if (!reader)
		query_fail(q, "no CPU has crashed with ftrace in the kernel: leave out --crashed");

	uint64_t count = export->write(q, reader, file->stream);

	output_file_commit(q, file);
	YIELD_ROW(q, call, ABSENT, text_cell(path), unsigned_cell(count), unsigned_cell(trace_lost(reader)));
}

static const struct command export_command = {
	.name = "trace",
	.columns = (const struct column[]){ { "file", CELL_TEXT },
					    { "records", CELL_UNSIGNED },
					    { "lost", CELL_UNSIGNED },
					    { 0 } },
	.walk = write_export,
};

static void turn_into(struct query *q, struct call *call, const char *option, const struct command *command)
{
	if (call->columns != record_columns)
		query_fail_usage(q, "trace: --%s gives a result of its own, so run it by itself", option);
	call->command = command;
	call->columns = command->columns;
}

static void prepare_trace(struct query *q, struct call *call)
{
	filter_of_call(q, call);
	if (call_option(call, "crashed") && call_option(call, "cpu"))
		query_fail_usage(q, "trace: --crashed chooses the CPU, so leave out --cpu");
	if (call_option(call, "summary"))
		turn_into(q, call, "summary", &trace_summary_command);
	if (call_option(call, "buffers"))
		turn_into(q, call, "buffers", &trace_buffers_command);
	for (const struct export *export = exports; export < exports + COUNT_OF(exports); export ++) {
		if (call_option(call, export->option)) {
			turn_into(q, call, export->option, &export_command);
			call->state = (void *)export;
		}
	}
}

const struct command trace_command = {
	.name = "trace",
	.summary = "the records in ftrace's buffers, from every instance and CPU, in order of time",
	.details = "Nothing is consumed. A GLOB may have * and ?; quote it for the shell.",
	.example = "trace --function 'vfs_*' --last 20",
	.options =
		(const struct command_option[]){
			{ "instance", "NAME", "only this instance; the top level is " TOP_INSTANCE },
			{ "cpu", "N", "only this CPU" },
			{ "crashed", NULL, "only the CPU that crashed" },
			{ "pid", "N", "only this task" },
			{ "comm", "GLOB", "only tasks of this name" },
			{ "function", "GLOB", "only these functions, as NAME or MODULE:NAME" },
			{ "event", "GLOB", "only these events, as NAME or SYSTEM:NAME" },
			{ "since", "SECONDS", "only from this time on" },
			{ "until", "SECONDS", "only up to this time" },
			{ "last", "N", "only the newest N of those selected" },
			{ "verbose", NULL,
			  "add the interrupt context, the addresses and the fields' C types" },
			{ "summary", NULL,
			  "one row for each function: its calls, its time and its commonest caller" },
			{ "buffers", NULL,
			  "one row for each buffer: how many records it holds and has lost" },
			{ "chrome", "FILE", "write the records as Chrome trace JSON, which Perfetto opens" },
			{ "tfile", "FILE", "write the records as a trace file for GDB's 'target tfile'" },
			{ 0 },
		},
	.columns = record_columns,
	.view = view_trace_record,
	.prepare = prepare_trace,
	.walk = walk_records,
};
