/* Threads and CPUs. A thread is known by the address of its struct k_thread. */
#pragma once

#include "walkers/zephyr/zephyr.h"

enum thread_state_bit {
	THREAD_DUMMY = 0x01,
	THREAD_PENDING = 0x02,
	THREAD_PRESTART_OR_SLEEPING = 0x04,
	THREAD_DEAD = 0x08,
	THREAD_SUSPENDED = 0x10,
	THREAD_ABORTING = 0x20,
	THREAD_SUSPENDING = 0x40,
	THREAD_QUEUED = 0x80,
};

#define THREAD_OPTION_USER 0x04

static inline struct value thread_value(struct query *q, uint64_t thread)
{
	return AS(q, value_number(q, thread), k_thread);
}

#define THREAD(q, thread, path) GET(q, value_number(q, thread), k_thread, path)

/* threads.c */

/* Oldest first. If there may be more, that is reported. */
address_list all_threads(struct query *q);
/* Its place in that list, from 1, or 0 if it is not there. */
uint64_t thread_id(struct query *q, uint64_t thread);
/* By id, address or name. It fails the query if there is none. */
uint64_t thread_named(struct query *q, const char *text);
/* Its name, or else its symbol or address. It reports nothing. */
const char *thread_label(struct query *q, uint64_t thread);

/* For columns. ABSENT gives a null cell. */
struct cell thread_id_cell(struct query *q, struct value thread);
struct cell thread_name_cell(struct query *q, struct value thread);

size_t cpu_count(struct query *q);
struct value cpu_value(struct query *q, size_t cpu);
/* The CPU that runs it, or UNKNOWN_CPU. */
int64_t thread_cpu(struct query *q, uint64_t thread);
/* Empty if the build or the dump does not say. */
struct range stack_range(struct query *q, uint64_t thread);

/* state.c */

/* One word: running, ready, pending, sleeping, suspended, prestart, dead… A fault is reported. */
const char *thread_state(struct query *q, uint64_t thread);
/* The names of the bits that are set, as the kernel gives them. */
struct cell thread_flags_cell(struct query *q, struct value thread);

struct wait {
	uint64_t queue; /* 0 if it is in none */
	const char *kind; /* "mutex", "semaphore"…, or NULL if it is not known */
	uint64_t object; /* the queue itself, unless more is known */
	struct value owner; /* the thread that holds a mutex or is being joined; ABSENT if there is none */
	struct fault unconfirmed; /* why nothing but the thread says that this is a queue */
};

/* A fault is reported. */
struct wait thread_wait(struct query *q, uint64_t thread);
/* Whether its chain of owners leads back to it, with no timeout to break it. */
enum yes_no thread_is_deadlocked(struct query *q, uint64_t thread);

/* stack_use.c. Each gives ABSENT if the build or the kind of dump cannot tell. */

struct value stack_depth(struct query *q, uint64_t thread);
struct value stack_unused(struct query *q, uint64_t thread);
struct value stack_peak(struct query *q, uint64_t thread);

struct overflow {
	enum yes_no happened;
	bool certain;
	const char *evidence;
};

/* It reports nothing. */
struct overflow stack_overflow(struct query *q, uint64_t thread);
