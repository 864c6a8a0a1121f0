/* Open files. */
#pragma once

#include "walkers/linux/fs/paths.h"

/* Each open `struct file` of a task, with its descriptor in `index`. One that has exited has none. */
struct iterator iterate_open_files(struct query *q, struct value task);

/*
 * The name of a `struct file` as /proc/PID/fd and /proc/PID/maps show it, such as "pipe:[7]" or
 * "/tmp/x (deleted)", in the scratch arena. NULL for an ABSENT file, or after reporting a fault.
 */
const char *file_path(struct query *q, struct value file);
/* The same for a location. */
const char *location_name(struct query *q, struct location at);
/* Whether that name is not a path in any tree, as a pipe's is not. */
bool has_made_up_name(struct query *q, struct location at);
/* The `struct path` that a file was opened by. */
struct value opened_path(struct query *q, struct value file);
