/* Spreads pure computation over the cores. The work must not touch a query, an arena or a cache. */
#pragma once

#include "core/base/common.h"

#define MAX_WORKERS 8

struct target;

/* The cores that this process may use for the target, from 1 to MAX_WORKERS. */
unsigned worker_count(const struct target *target);

/*
 * Calls `work` once for each job below `job_count`, on up to `workers` threads, this one among them. Calls
 * with the same `worker` number never overlap.
 */
void run_in_parallel(unsigned workers, size_t job_count,
		     void (*work)(void *context, unsigned worker, size_t job), void *context);
