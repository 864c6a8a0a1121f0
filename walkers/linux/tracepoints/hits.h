/* Turns the records of a collector's probes into hits, and counts those that were lost. */
#pragma once

#include "walkers/linux/trace/records.h"
#include "walkers/linux/tracepoints/collector.h"

/*
 * The kernel drops a record that does not fit on a page, and counts it nowhere. So a location that fetches
 * strings has a second, empty probe: its tally. A tally's record that stands alone marks a dropped one.
 */
enum record_kind {
	NO_RECORD,
	HIT_RECORD,
	TALLY_RECORD,
};

struct probed_location {
	struct tracepoint *tracepoint;
	const char *event, *tally; /* `tally` may be NULL */
	struct map unpaired; /* CPU -> the kind of its last record, if that awaits its partner */
	struct fetched *values;
};

struct trace_reader *open_records(struct query *q, const struct collector *collector);
/* Evaluates those that are new, up to the first fault. Call it within CAPTURE_FAULT(). */
void evaluate_records(struct query *q, struct collector *collector);
/* For when the probes have stopped, so that no partner can still come. */
void count_lone_tallies(struct collector *collector);
