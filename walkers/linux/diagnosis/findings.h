/* What an expert would notice in the first half hour. See docs/report.md. */
#pragma once

#include "walkers/finding.h"
#include "walkers/linux/diagnosis/crash.h"

struct diagnosis {
	struct crash crash;
	struct findings findings;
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

#define add_finding(q, diagnosis, ...) findings_add(q, &(diagnosis)->findings, __VA_ARGS__)

/* The `findings` of the report. */
struct cell diagnose(struct query *q, const struct crash *crash);
