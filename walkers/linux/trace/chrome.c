/* Chrome's trace event format. Each task is a track: the graph tracer's calls are slices, and all else
 * instants. */
#include "core/rows/writer.h"
#include "walkers/linux/trace/fields.h"
#include "walkers/linux/trace/trace.h"

/* Every CPU's idle task has PID 0, so each gets a thread id above all PIDs. */
#define FIRST_IDLE_THREAD (1 << 22)

struct chrome {
	struct query *q;
	struct trace_names *names;
	FILE *out;
	struct map open_calls; /* thread id -> how many of its slices have begun and not ended */
	bool any_event;
};

static uint64_t thread_of(const struct trace_record *record)
{
	return record->pid ? (uint32_t)record->pid : FIRST_IDLE_THREAD + record->cpu;
}

/* Leaves the event open for its "args". */
static void begin_event(struct chrome *chrome, const struct trace_record *record, const char *phase,
			const char *name)
{
	fprintf(chrome->out, "%s\n{\"ph\":\"%s\",\"pid\":%" PRId32 ",\"tid\":%" PRIu64 ",\"name\":",
		chrome->any_event ? "," : "", phase, record->pid, thread_of(record));
	json_write_string(chrome->out, name);
	chrome->any_event = true;
}

static void write_microseconds(struct chrome *chrome, const char *key, uint64_t nanoseconds)
{
	fputs_unlocked(key, chrome->out);
	fputs_unlocked(format_fixed_point(chrome->q->scratch, nanoseconds, 3), chrome->out);
}

static void end_event(struct chrome *chrome, struct cell arguments)
{
	fputs_unlocked(",\"args\":", chrome->out);
	json_write_cell(chrome->q, chrome->out, &arguments);
	putc_unlocked('}', chrome->out);
}

static void name_thread(struct chrome *chrome, const struct trace_record *record)
{
	struct query *q = chrome->q;
	struct cell comm = *comm_of_record(q, chrome->names, record);

	if (!query_report(q, comm.fault) || !comm.kind)
		return;
	begin_event(chrome, record, "M", "process_name");
	end_event(chrome, RECORD(q, keyed("name", comm)));
	begin_event(chrome, record, "M", "thread_name");
	end_event(chrome,
		  RECORD(q, keyed("name",
				  record->pid ? comm : printf_cell(q, "swapper/%" PRIu32, record->cpu))));
}

static const char *event_name(struct chrome *chrome, const struct trace_record *record,
			      const struct cell *fields)
{
	const struct trace_format *format = record->format;

	if (!format)
		return "unknown event";
	if (format->kind == FORMAT_EVENT || !record->ip)
		return format->name;
	return cell_part(fields, "text")->kind == CELL_TEXT
		       ? cell_part(fields, "text")->text
		       : function_at(chrome->q, chrome->names, record->ip)->name;
}

static void report_faults(struct query *q, const struct cell *fields)
{
	query_report(q, fields->fault);
	for (size_t i = 0; i < fields->count; i++)
		query_report(q, fields->parts[i].fault);
}

/* A return whose entry was overwritten or not selected is a whole slice, since it knows when it began. */
static void write_record(struct chrome *chrome, const struct trace_record *record, uint64_t *open_calls)
{
	struct query *q = chrome->q;
	struct cell fields = record_fields(q, chrome->names, record);
	uint64_t start = record->time, duration = 0;
	const char *phase = "i";

	if (record->format && record->format->opens_call) {
		phase = "B";
		++*open_calls;
	} else if (record->format && record->format->kind == FORMAT_GRAPH_EXIT && *open_calls) {
		phase = "E";
		--*open_calls;
	} else if (record_call_times(q, record, &start, &duration)) {
		phase = "X";
	}
	report_faults(q, &fields);
	begin_event(chrome, record, phase, event_name(chrome, record, &fields));
	fputs_unlocked(",\"cat\":", chrome->out);
	json_write_string(chrome->out, record->instance->name);
	write_microseconds(chrome, ",\"ts\":",
			   *phase == 'X' ? record->time - MIN(duration, record->time) : record->time);
	if (*phase == 'X')
		write_microseconds(chrome, ",\"dur\":", duration);
	if (*phase == 'i')
		fputs_unlocked(",\"s\":\"t\"", chrome->out);

	struct cell arguments = RECORD(
		q, keyed("cpu", unsigned_cell(record->cpu)), keyed("fields", fields),
		keyed("caller", text_cell(record->caller ? function_at(q, chrome->names, record->caller)->name
							 : NULL)));

	arguments.count -= !record->caller;
	end_event(chrome, arguments);
}

uint64_t write_chrome_trace(struct query *q, struct trace_reader *reader, FILE *out)
{
	struct chrome chrome = { q, trace_names_of(reader), out };
	uint64_t count = 0;

	fputs("{\"traceEvents\":[", out);
	for (const struct trace_record *record; (record = trace_next(reader)); count++) {
		struct arena mark = *q->scratch;

		if (map_add(q->lasting, &chrome.open_calls, thread_of(record)))
			name_thread(&chrome, record);
		write_record(&chrome, record, &map_find(&chrome.open_calls, thread_of(record))->number);
		arena_rewind(q->scratch, &mark);
		writer_check_output(q, out);
	}
	fprintf(out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"lost_records\":%" PRIu64 "}}\n",
		trace_lost(reader));
	return count;
}
