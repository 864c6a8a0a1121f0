#include "walkers/linux/diagnosis/findings.h"

static examiner *const examiners[] = {
#define EXAMINER(name) name,
#include "walkers/linux/diagnosis/examiners.def"
};

struct finding *add_finding(struct query *q, struct diagnosis *diagnosis, const char *kind,
			    enum certainty certainty, const char *format, ...)
{
	struct finding *finding = NEW(q->scratch, struct finding);
	va_list arguments;

	va_start(arguments, format);
	*finding = (struct finding){ kind, arena_vprintf(q->scratch, format, arguments),
				     .certainty = certainty };
	va_end(arguments);
	return *PUSH(q->scratch, &diagnosis->findings, finding);
}

void add_evidence(struct query *q, struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	PUSH(q->scratch, &finding->evidence, text_cell(arena_vprintf(q->scratch, format, arguments)));
	va_end(arguments);
}

struct examination {
	examiner *examine;
	struct diagnosis *diagnosis;
};

static void run_examiner(struct query *q, void *argument)
{
	struct examination *examination = argument;

	examination->examine(q, examination->diagnosis);
}

static struct cell finding_cell(struct query *q, const struct finding *finding)
{
	return RECORD(q, keyed("kind", text_cell(finding->kind)),
		      keyed("certainty", text_cell(finding->certainty == CERTAIN ? "certain" : "likely")),
		      keyed("summary", text_cell(finding->summary)),
		      keyed("evidence", list_cell(finding->evidence.items, finding->evidence.count)),
		      keyed("command", text_cell(finding->command)), keyed("data", finding->data));
}

struct cell findings_cell(struct query *q, const struct crash *crash)
{
	struct diagnosis diagnosis = { *crash };
	ARRAY(struct cell) cells = { 0 };

	for (size_t i = 0; i < COUNT_OF(examiners); i++) {
		struct outcome outcome = { 0 };

		query_try(q, &outcome, run_examiner, &(struct examination){ examiners[i], &diagnosis });
		query_resume_abort(q, &outcome);
	}
	FOR_EACH_IN(finding, diagnosis.findings)
		PUSH(q->scratch, &cells, finding_cell(q, *finding));
	return list_cell(cells.items, cells.count);
}
