/* The parts of the `trace` command. */
#pragma once

#include "core/rows/printer.h"
#include "walkers/linux/trace/records.h"

/* Opens the records that the call's options select, and says how many were lost. */
struct trace_reader *open_selected_records(struct query *q, const struct call *call);
struct trace_filter filter_of_call(struct query *q, const struct call *call);

/* The columns of a record that its view needs, in their order. */
enum record_column {
	COLUMN_TIME,
	COLUMN_CPU,
	COLUMN_PID,
	COLUMN_COMM,
	COLUMN_EVENT,
	COLUMN_FUNCTION,
	COLUMN_CALLER,
	COLUMN_FIELDS,
	COLUMN_INSTANCE,
	COLUMN_MODULE,
	COLUMN_ELAPSED,
	COLUMN_LOST,
	COLUMN_KIND, /* an enum format_kind */
	VIEWED_COLUMNS,
};

void view_trace_record(struct printer *printer, const struct cell *row, uint64_t index);

/* Rounded to the microsecond, as in the kernel's trace file; or a bare count, if that is what the clock
 * gives. */
struct cell trace_time_cell(const struct trace_instance *instance, uint64_t time);

/* What `trace` turns into with --summary and --buffers. */
extern const struct command trace_summary_command, trace_buffers_command;

/* Writes the reader's records in another program's format, and gives their number. */
typedef uint64_t trace_exporter(struct query *q, struct trace_reader *reader, FILE *out);

trace_exporter write_chrome_trace, write_gdb_trace;
