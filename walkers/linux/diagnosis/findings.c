#include "walkers/linux/diagnosis/findings.h"

static examiner *const examiners[] = {
#define EXAMINER(name) name,
#include "walkers/linux/diagnosis/examiners.def"
};

struct examination {
	examiner *examine;
	struct diagnosis *diagnosis;
};

static void run_examiner(struct query *q, void *argument)
{
	struct examination *examination = argument;

	examination->examine(q, examination->diagnosis);
}

struct cell diagnose(struct query *q, const struct crash *crash)
{
	struct diagnosis diagnosis = { *crash };

	for (size_t i = 0; i < COUNT_OF(examiners); i++) {
		struct outcome outcome = { 0 };

		query_try(q, &outcome, run_examiner, &(struct examination){ examiners[i], &diagnosis });
		query_resume_abort(q, &outcome);
	}
	return findings_cell(q, &diagnosis.findings);
}
