/* Views that suit more than one command. */
#pragma once

#include "core/rows/printer.h"

/* A line for each cell, with its name before it. */
void view_as_fields(struct printer *printer, const struct cell *row, uint64_t index);
/* Only the cell named "text", which may be several lines. */
void view_as_lines(struct printer *printer, const struct cell *row, uint64_t index);
/* A document's title and findings. */
void view_headline(struct printer *printer, const struct cell *head);

/* Each line of `text` after a prefix, with its tabs as spaces. */
void print_lines(struct printer *printer, enum style style, const char *prefix, const char *text);
