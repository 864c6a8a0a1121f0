#include "core/export/chrome.h"

#include "core/base/text.h"
#include "core/rows/writer.h"

struct chrome_trace chrome_begin(struct query *q, FILE *out)
{
	fputs("{\"traceEvents\":[", out);
	return (struct chrome_trace){ q, out };
}

static void write_microseconds(struct chrome_trace *trace, const char *key, uint64_t nanoseconds)
{
	fputs_unlocked(key, trace->out);
	fputs_unlocked(format_fixed_point(trace->q->scratch, nanoseconds, 3), trace->out);
}

void chrome_add(struct chrome_trace *trace, const struct chrome_event *event)
{
	FILE *out = trace->out;

	fprintf(out, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId32 ",\"tid\":%" PRIu64 ",\"name\":",
		trace->any_event ? "," : "", event->phase, event->track.pid, event->track.thread);
	json_write_string(out, event->name);
	if (event->phase != CHROME_METADATA) {
		fputs_unlocked(",\"cat\":", out);
		json_write_string(out, event->category);
		write_microseconds(trace, ",\"ts\":", event->time);
	}
	if (event->phase == CHROME_SLICE)
		write_microseconds(trace, ",\"dur\":", event->duration);
	if (event->phase == CHROME_INSTANT)
		fputs_unlocked(",\"s\":\"t\"", out);
	fputs_unlocked(",\"args\":", out);
	json_write_cell(trace->q, out, &event->arguments);
	putc_unlocked('}', out);
	trace->any_event = true;
	writer_check_output(trace->q, out);
}

static void add_name(struct chrome_trace *trace, struct chrome_track track, const char *kind,
		     struct cell name)
{
	chrome_add(trace, &(struct chrome_event){ CHROME_METADATA, track, kind,
						  .arguments = RECORD(trace->q, keyed("name", name)) });
}

void chrome_name_track(struct chrome_trace *trace, struct chrome_track track, struct cell process,
		       struct cell thread)
{
	add_name(trace, track, "process_name", process);
	add_name(trace, track, "thread_name", thread);
}

void chrome_end(struct chrome_trace *trace, uint64_t lost_records)
{
	fprintf(trace->out, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"lost_records\":%" PRIu64 "}}\n",
		lost_records);
}
