/* Chrome's trace event format, which Perfetto opens. */
#pragma once

#include <stdio.h>

#include "core/rows/cell.h"

struct chrome_trace {
	struct query *q;
	FILE *out;
	bool any_event;
};

struct chrome_track {
	int32_t pid;
	uint64_t thread;
};

enum chrome_phase {
	CHROME_INSTANT = 'i',
	CHROME_BEGIN = 'B',
	CHROME_END = 'E',
	CHROME_SLICE = 'X',
	CHROME_METADATA = 'M',
};

struct chrome_event {
	enum chrome_phase phase;
	struct chrome_track track;
	const char *name, *category;
	uint64_t time, duration; /* in nanoseconds; only a slice has a duration */
	struct cell arguments;
};

struct chrome_trace chrome_begin(struct query *q, FILE *out);
void chrome_name_track(struct chrome_trace *trace, struct chrome_track track, struct cell process,
		       struct cell thread);
void chrome_add(struct chrome_trace *trace, const struct chrome_event *event);
void chrome_end(struct chrome_trace *trace, uint64_t lost_records);
