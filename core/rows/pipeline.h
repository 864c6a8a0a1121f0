/* Checks a pipeline, runs it, and hands its rows to a writer. */
#pragma once

#include "core/rows/writer.h"

/* Checks each call against the one before it, and gives the last. Nothing runs. */
struct call *pipeline_prepare(struct query *q, struct call *first);

/* It may be called from within a command. Only what aborts the whole query goes further than the outcome. */
struct outcome pipeline_run(struct query *q, const char *text, struct writer *writer,
			    const struct section *section);

/* A record's parts cannot be checked beforehand, so one that no row turns out to have gets a notice. */
void pipeline_note_part(struct query *q, const struct call *input, const char *column, const char *part,
			bool found);

/* For `compose`: runs a pipeline as a section. What it could not read makes the document partial. */
void pipeline_run_section(struct query *q, const char *text, struct writer *writer,
			  const struct section *section);
