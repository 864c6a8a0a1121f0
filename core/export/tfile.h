/* A trace file for GDB's `target tfile`, whose frames hold trace state variables and no registers. */
#pragma once

#include <stdio.h>

#include "core/rows/cell.h"

/* These allocate in the lasting arena. The header names every tracepoint, so the frames wait in memory. */
struct tfile *tfile_new(struct query *q);
/* GDB takes two tracepoints at one address for one, unless their conditions differ. */
struct tfile_tracepoint *tfile_add_tracepoint(struct tfile *file, uint64_t address, const char *condition);

void tfile_begin_frame(struct tfile *file, struct tfile_tracepoint *tracepoint);
/* `name` may be any text. A fault in the cell is reported. */
void tfile_add_variable(struct tfile *file, const char *name, struct cell cell);
void tfile_end_frame(struct tfile *file);

/* `notes`, which `tstatus` shows, may be NULL. Gives the number of frames. */
uint64_t tfile_write(struct tfile *file, FILE *out, const char *notes);
