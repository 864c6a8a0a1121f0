/* Terminal text, for the views of commands that do not read well as a table. All of it is escaped. */
#pragma once

#include <stdio.h>

#include "core/rows/cell.h"

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_FAINT,
	STYLE_NAME,
	STYLE_WARNING,
	STYLE_ALARM,
};

struct printer {
	struct query *q;
	FILE *out;
	bool colour;
	unsigned indent; /* of each line */
	bool in_line;
	void *view_state; /* what a view remembers from row to row, in the lasting arena */
};

void print_text(struct printer *printer, enum style style, const char *text);
void print_format(struct printer *printer, enum style style, const char *format, ...) PRINTF_LIKE(3);
/* An unreadable cell shows as <excluded> and the like, and a null one as "-". */
void print_cell(struct printer *printer, enum style style, const struct cell *cell);
void print_spaces(struct printer *printer, size_t count);
void print_newline(struct printer *printer);

/* What print_cell() prints, not yet escaped. */
const char *cell_display(struct query *q, const struct cell *cell);
