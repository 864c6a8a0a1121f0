/*
 * libinquest: reads crash dumps. SPDX-License-Identifier: MIT
 *
 * A handle holds one target. Handles share nothing, so several can be open at once; each is for one thread at
 * a time.
 */
#ifndef INQUEST_H
#define INQUEST_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct inquest;

/* These are also the exit statuses of the `inquest` program. */
enum inquest_status {
	INQUEST_COMPLETE = 0,
	INQUEST_FAILED = 1,
	INQUEST_USAGE = 2,
	INQUEST_PARTIAL = 3, /* something that was asked for could not be read */
};

enum inquest_format {
	INQUEST_TEXT = 0,
	INQUEST_COLOUR_TEXT = 1,
	INQUEST_JSON = 2,
	INQUEST_CSV = 3,
};

const char *inquest_version(void);

/* NULL if there is no memory. */
struct inquest *inquest_new(void);
void inquest_free(struct inquest *inquest);

/* Before opening: sets what the program's option of the same name does, such as "btf" or "part". */
enum inquest_status inquest_set(struct inquest *inquest, const char *option, const char *value);

/* Warnings, progress, and for text and CSV what could not be read: a line at a time, safe to print. */
void inquest_on_notice(struct inquest *inquest, void (*notify)(void *context, const char *line),
		       void *context);

/* Opens a dump, read-only. A handle is opened once. */
enum inquest_status inquest_open(struct inquest *inquest, const char *path);

/* Runs a command or a pipeline and writes its result. `help` needs no open target. */
enum inquest_status inquest_run(struct inquest *inquest, const char *pipeline, enum inquest_format format,
				FILE *out);

/* Makes the running call fail soon. It is safe in a signal handler. */
void inquest_interrupt(struct inquest *inquest);

/* Why the last call failed, safe to print, or "". It lasts until the next call. */
const char *inquest_error(const struct inquest *inquest);

#ifdef __cplusplus
}
#endif

#endif
