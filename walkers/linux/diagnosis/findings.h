/* What an expert would notice in the first half hour. See docs/report.md. */
#pragma once

#include "walkers/linux/diagnosis/crash.h"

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

struct diagnosis {
	struct crash crash;
	ARRAY(struct finding *) findings;
};

/*
 * Looks at one side of the target and adds what it finds. Faults that it reports go nowhere and a failure
 * ends only itself, so it must not state anything that rests on a fallback. It runs for every report, also of
 * a healthy kernel or a console log, so it first checks cheaply whether it has anything to do.
 */
typedef void examiner(struct query *q, struct diagnosis *diagnosis);

#define EXAMINER(name) examiner name;
#include "walkers/linux/diagnosis/examiners.def"
#undef EXAMINER

/* The summary is one sentence. Everything here, and `command` and `data`, must be in the scratch arena or
 * older. */
struct finding *add_finding(struct query *q, struct diagnosis *diagnosis, const char *kind,
			    enum certainty certainty, const char *format, ...) PRINTF_LIKE(5);
void add_evidence(struct query *q, struct finding *finding, const char *format, ...) PRINTF_LIKE(3);

/* The `findings` of the report. */
struct cell findings_cell(struct query *q, const struct crash *crash);
