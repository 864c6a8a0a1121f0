/* Turns the text of a pipeline into calls. Mistakes end the query with a usage message. */
#pragma once

#include "core/rows/command.h"

#define MAX_PIPELINE_LENGTH (64 * KIB)
#define MAX_PIPELINE_STAGES 64
#define SPACES " \t\r\n"

/* Gives the first call, in the lasting arena. */
struct call *parse_pipeline(struct query *q, const char *text);

/* Where one stage lies in a pipeline's text. */
struct stage_text {
	const struct command *command; /* NULL if its name is not known */
	const char *start, *arguments;
	const char *end; /* at the `|`, or the end of the text */
};

struct stage_text stage_at(struct query *q, const char *text);
/* The first of the `wanted` characters outside quotes and brackets, or the end of the text. */
const char *find_unnested(const char *text, const char *wanted);
/* Where the last word starts. Quotes and brackets keep a word together. */
const char *last_word(const char *text);
bool is_identifier(const char *text);
/* Ends the query with the problem and the command's usage. */
_Noreturn void fail_call(struct query *q, const struct call *call, const char *problem);

/* The tables of commands that apply to the target, or of every system if none is open. NULL after the last.
 */
const struct command_entry *command_table(struct query *q, size_t index);

static inline bool entry_ends_table(const struct command_entry *entry)
{
	return !entry->command && !entry->alias && !entry->heading;
}

/* Looks through aliases. An unknown name fails, with a suggestion. */
const struct command *require_command(struct query *q, const char *name);
/* The name that a misspelt one most likely means, or NULL. */
const char *nearest_command(struct query *q, const char *word);
/* "bt [--all] [PID]" */
const char *command_usage(struct arena *arena, const struct command *command);
