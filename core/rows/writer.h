/* Where results go: text, JSON, CSV, or a caller's own code. */
#pragma once

#include <stdio.h>

#include "core/rows/command.h"

struct section {
	const char *name, *heading;
	bool omit_if_empty; /* from text */
};

struct table {
	const char *command;
	const struct section *section; /* NULL outside a document */
	const struct column *columns; /* those that are written */
	size_t column_count;
	void (*view)(struct printer *printer, const struct cell *row, uint64_t index);
};

/* Any of these may be NULL. What they are given lasts until they return; a table, until it ends. */
struct writer {
	bool skips_quiet_columns;
	void (*begin_table)(struct writer *writer, const struct table *table);
	/* `row` is a record with a part for each column. */
	void (*write_row)(struct writer *writer, const struct cell *row);
	void (*end_table)(struct writer *writer, const struct outcome *outcome);
	/* A document is a record of headline facts, and then tables as its sections. */
	void (*begin_document)(struct writer *writer, const char *command, const struct cell *head);
	void (*end_document)(struct writer *writer, const struct outcome *outcome);
	/* In place of `write_row`, for one that asks for the cells that it wants. False stops the pipeline.
	 */
	bool (*take_item)(struct writer *writer, const struct item *item);
	/* As writer_new() was told, for a command that makes writers of its own. */
	enum inquest_format format;
	FILE *out;
};

struct writer *writer_new(struct query *q, enum inquest_format format, FILE *out);
struct writer *text_writer_new(struct query *q, FILE *out, bool colour);
struct writer *json_writer_new(struct query *q, FILE *out);
struct writer *csv_writer_new(struct query *q, FILE *out);

void json_write_string(FILE *out, const char *text);
void json_write_cell(struct query *q, FILE *out, const struct cell *cell);

const char *status_name(enum inquest_status status);
/* Ends the query if the output cannot be written. */
void writer_check_output(struct query *q, FILE *out);
/* Says in a few lines what could not be read. */
void writer_explain_faults(struct query *q, const struct outcome *outcome,
			   void (*say)(void *context, const char *line), void *context);
/* The same, as notices beside the output. */
void writer_notify_faults(struct query *q, const struct outcome *outcome);
