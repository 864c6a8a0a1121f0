/* A record as users see it. */
#pragma once

#include "walkers/linux/trace/names.h"

/* A record of cells in the scratch arena, without what is given as the function and its caller. */
struct cell record_fields(struct query *q, struct trace_names *names, const struct trace_record *record);
/* The C type of each of those that has one. */
struct cell record_field_types(struct query *q, struct trace_names *names, const struct trace_record *record);

/* For the graph tracer's exit record: when the call began, and how long it took. */
bool record_call_times(struct query *q, const struct trace_record *record, uint64_t *start,
		       uint64_t *duration);
/* How many calls of its function the record stands for. */
uint64_t record_call_count(struct query *q, const struct trace_record *record);

/* What trace_printk() would have printed for a format and the arguments that it packed. */
struct cell format_packed(struct query *q, const char *format, const uint8_t *packed, size_t size);
