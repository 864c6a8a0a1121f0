/* What the numbers in records stand for. Each answer is worked out once, and kept in the lasting arena. */
#pragma once

#include "walkers/linux/trace/records.h"

/* Start it zeroed. */
struct trace_names {
	struct map calls; /* event id -> struct trace_event_call */
	struct map formats, functions, comms;
	bool calls_listed;
};

struct traced_function {
	const char *name; /* the address, if no symbol holds it */
	const char *module;
	uint64_t start;
	const struct argument_list *arguments; /* see arguments.h */
};

struct trace_names *trace_names_of(struct trace_reader *reader);

/* NULL if the kernel has no such event. */
const struct trace_format *format_of_event(struct query *q, struct trace_names *names, uint16_t id);
struct traced_function *function_at(struct query *q, struct trace_names *names, uint64_t address);
/* The last name that the tracer saw the record's task have. The cell is null if it kept none. */
const struct cell *comm_of_record(struct query *q, struct trace_names *names,
				  const struct trace_record *record);
