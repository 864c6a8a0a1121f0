/* Turns the text of a pipeline into calls. Mistakes end the query with a usage message. */
#pragma once

#include "core/rows/command.h"

#define MAX_PIPELINE_LENGTH (64 * KIB)
#define MAX_PIPELINE_STAGES 64

/* Gives the first call, in the lasting arena. */
struct call *parse_pipeline(struct query *q, const char *text);

/* The tables of commands that apply to the target, or of every system if none is open. NULL after the last.
 */
const struct command_entry *command_table(struct query *q, size_t index);

static inline bool entry_ends_table(const struct command_entry *entry)
{
	return !entry->command && !entry->alias && !entry->heading;
}

/* Looks through aliases. An unknown name fails, with a suggestion. */
const struct command *require_command(struct query *q, const char *name);
/* "bt [--all] [PID]" */
const char *command_usage(struct arena *arena, const struct command *command);
