/* Why something could not be read. Faults travel as values; see docs/architecture.md. */
#pragma once

#include "core/base/arena.h"

enum fault_kind {
	FAULT_NONE,
	/* There is rightly nothing here, like a kernel thread's `mm`. It is never reported. */
	FAULT_ABSENT,

	FAULT_EXCLUDED, /* the dump's filter dropped the page */
	FAULT_ELIDED, /* a filtered ELF vmcore dropped it, as either zeros or excluded */
	FAULT_TRUNCATED, /* the page should be in the file, which ends too soon */
	FAULT_MISSING, /* the dump never covered this address */
	FAULT_UNMAPPED,
	FAULT_NULL,
	FAULT_CORRUPT,
	FAULT_CHANGED, /* a live target changed while it was being read */
	FAULT_IO,

	/* From here on, a fault is about what is known of the target, not about its memory. */
	FAULT_NO_SYMBOL,
	FAULT_NO_TYPE,
	FAULT_NO_MEMBER,
	FAULT_UNSUPPORTED, /* the target was built without it, or we cannot decode it */
	FAULT_INVALID, /* the operation makes no sense for this type */
};

struct fault {
	enum fault_kind kind;
	uint64_t address;
	/* A sentence for the user, or NULL. It lasts as long as the target: see fault_printf(). */
	const char *detail;
};

#define NO_FAULT ((struct fault){ FAULT_NONE })

static inline struct fault fault_at(enum fault_kind kind, uint64_t address)
{
	return (struct fault){ kind, address, NULL };
}

static inline struct fault corrupt_at(uint64_t address, const char *detail)
{
	return (struct fault){ FAULT_CORRUPT, address, detail };
}

static inline bool fault_is_about_memory(struct fault fault)
{
	return fault.kind > FAULT_ABSENT && fault.kind < FAULT_NO_SYMBOL;
}

/* The `kind` in JSON. */
const char *fault_name(enum fault_kind kind);
const char *fault_describe(struct arena *arena, struct fault fault);
