#include "core/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "core/target.h"

struct team {
	size_t job_count;
	void (*work)(void *context, unsigned worker, size_t job);
	void *context;
	atomic_size_t next_job;
	atomic_uint next_worker;
};

unsigned worker_count(const struct target *target)
{
	cpu_set_t allowed;

	return target_setting(target, "serial") || sched_getaffinity(0, sizeof(allowed), &allowed)
		       ? 1
		       : (unsigned)MIN(CPU_COUNT(&allowed), MAX_WORKERS);
}

static void *take_jobs(void *argument)
{
	struct team *team = argument;
	unsigned worker = team->next_worker++;

	for (size_t job; (job = team->next_job++) < team->job_count;)
		team->work(team->context, worker, job);
	return NULL;
}

/* A new thread often starts on its parent's core, and these end before the scheduler would move them. */
static void keep_off_this_core(pthread_attr_t *attributes)
{
	cpu_set_t others;
	int core = sched_getcpu();

	if (core < 0 || sched_getaffinity(0, sizeof(others), &others) || CPU_COUNT(&others) < 2)
		return;
	CPU_CLR((size_t)core, &others);
	pthread_attr_setaffinity_np(attributes, sizeof(others), &others);
}

void run_in_parallel(unsigned workers, size_t job_count,
		     void (*work)(void *context, unsigned worker, size_t job), void *context)
{
	struct team team = { job_count, work, context };
	pthread_t threads[MAX_WORKERS];
	size_t started = 0;
	sigset_t all, before;
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	keep_off_this_core(&attributes);
	/* Signals belong to the caller's thread. If a thread cannot be started, the others do its share. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (started + 1 < MIN(workers, job_count) &&
	       !pthread_create(&threads[started], &attributes, take_jobs, &team))
		started++;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	take_jobs(&team);
	while (started)
		pthread_join(threads[--started], NULL);
}
