/* Runs an experiment on the live kernel: one kprobe event for each tracepoint, and the reading of its
 * records. */
#pragma once

#include "walkers/linux/tracepoints/experiment.h"
#include "walkers/linux/tracepoints/instance.h"

struct collector_settings {
	uint64_t ring_size; /* for each CPU, in bytes, or 0 for the default */
	bool circular;
};

/* Hits that were never evaluated. */
struct losses {
	uint64_t overrun; /* records that found their ring full, or were overwritten */
	uint64_t oversized; /* hits whose strings did not fit in a record */
	uint64_t missed; /* hits inside another probe's handler */
};

struct collector {
	struct experiment *experiment;
	struct collector_settings settings;
	struct owned_instance instance;
	ARRAY(struct probed_location) locations;
	struct map rings; /* CPU -> its progress */

	uint64_t fullest_ring; /* in bytes */
	struct losses losses;
	const char *error; /* behind STOPPED_BY_ERROR */
};

/*
 * Start `collector` zeroed, in the experiment's arena: the probes go, at the latest, when that is freed.
 * A failure undoes everything and fails the query.
 */
void collector_start(struct query *q, struct collector *collector, struct experiment *experiment,
		     struct collector_settings settings);
/* These do nothing unless the experiment is running. */

/* Evaluates the new records. If that stops the experiment, the probes are removed. */
void collector_catch_up(struct query *q, struct collector *collector);
void collector_stop(struct query *q, struct collector *collector);
