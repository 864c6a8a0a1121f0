/* Going on with tables that a dump has kept only in part. See docs/damage.md. */
#pragma once

#include "core/query.h"

struct space;

/* A hole in a file reads as zeros. */
static inline bool is_zero(const uint8_t *bytes, size_t size)
{
	return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Like space_read_copy(), but each page that cannot be read is left as zeros. Gives the first fault. */
struct fault read_surviving(struct space *space, uint64_t address, size_t size, struct arena *arena,
			    uint8_t **copy);

/*
 * Notes a loss that any answer may depend on, such as of some symbols: a walker that asks whether the target
 * has one of those is told no. So every command from now on reports the loss, and none is complete.
 */
void damage_note(struct query *q, struct fault loss);
bool damage_is_noted(struct query *q);
void damage_report(struct query *q);
/* For a command that failed, and so has no answer to qualify: a loss may be why. Tells of each once. */
void damage_notify(struct query *q);
