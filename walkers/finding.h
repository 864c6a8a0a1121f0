/* What a report points out, on any system. It lives in the scratch arena, as must all that it refers to. */
#pragma once

#include "walkers/walker.h"

enum certainty {
	LIKELY,
	CERTAIN
};

struct finding {
	const char *kind, *summary;
	const char *command; /* that digs further, or NULL */
	enum certainty certainty;
	ARRAY(struct cell) evidence;
	struct cell data; /* a record for programs, or a null cell */
};

struct findings {
	struct finding **items;
	size_t count, capacity;
};

/* The summary is one sentence. */
struct finding *findings_add(struct query *q, struct findings *findings, const char *kind,
			     enum certainty certainty, const char *format, ...) PRINTF_LIKE(5);
void add_evidence(struct query *q, struct finding *finding, const char *format, ...) PRINTF_LIKE(3);
/* The `findings` of a report. */
struct cell findings_cell(struct query *q, const struct findings *findings);
