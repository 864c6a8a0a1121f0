/*
 * Threads that do pure computation for the thread that owns them. The work must not touch a query, an arena
 * or a cache. The owner is worker 0, and two jobs with the same `worker` number never overlap.
 */
#pragma once

#include <pthread.h>

#include "core/base/common.h"

#define MAX_WORKERS 8

struct crew_job {
	void (*work)(struct crew_job *job, unsigned worker);
	struct crew_job *next;
	bool pending; /* queued or running */
};

struct crew {
	unsigned size; /* with the owner: from 1 to MAX_WORKERS */

	pthread_mutex_t lock;
	pthread_cond_t job_added, job_done;
	struct crew_job *queue;
	bool dismissed;
	unsigned hired, numbered;
	pthread_t threads[MAX_WORKERS];
};

/* A crew has a worker for each core that this process may use. */
struct crew crew_new(void);

/* Has the job done in the background, in the order of submission. Threads start when they are needed. */
void crew_submit(struct crew *crew, struct crew_job *job);
/* Returns when the job is done, and works on the queue until then. */
void crew_await(struct crew *crew, struct crew_job *job);
/* Returns when the job is done, or at once if it has not begun; it then never will. */
void crew_withdraw(struct crew *crew, struct crew_job *job);
/* Ends the threads. Jobs that have not begun stay in the queue. */
void crew_dismiss(struct crew *crew);

/* Calls `work` once for each index below `count`, on all workers, and returns when that is done. */
void crew_share(struct crew *crew, size_t count, void (*work)(void *context, unsigned worker, size_t index),
		void *context);
