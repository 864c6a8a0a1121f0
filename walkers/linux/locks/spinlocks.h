/* What a CPU spins on. A spinlock records no holder, so that is inferred from what the other CPUs do. */
#pragma once

#include "walkers/linux/stack/stack.h"

struct spin {
	const struct frame *frame; /* of the function that spins; NULL if none does */
	struct value lock; /* its address; ABSENT if no register is known to hold it */
};

struct suspect {
	uint64_t cpu;
	const char *function; /* that seems to have taken the lock; NULL if there is no suspect */
	const char *reason; /* a clause that follows the function's name */
};

/* Whether a function is one in which a CPU waits for a spinlock or rwlock. */
bool is_spinning_function(const char *name);
/* The first spin from `from` on. */
struct spin find_spin(struct query *q, const struct stack *stack, const struct frame *from);
/* The one CPU, other than `waiter`, that fits best. */
struct suspect likely_spinlock_holder(struct query *q, uint64_t waiter, struct value lock);
