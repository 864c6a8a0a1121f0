/* The page that goes into a ticket. Each section is a command of its own. */
#include "core/rows/pipeline.h"
#include "walkers/linux/boot/boot.h"
#include "walkers/linux/diagnosis/crash.h"

static const struct {
	struct section section;
	const char *pipeline;
} sections[] = {
	{ { "sys", "System" }, "sys" },
	{ { "dump", "Dump" }, "dump" },
	{ { "panic", "Panic and first oops", .omit_if_empty = true }, "panic" },
	{ { "bt", "Crashing task", .omit_if_empty = true }, "bt --crashed" },
	{ { "cpus", "CPUs" }, "cpus" },
	{ { "log", "End of the log" }, "log --last 25" },
	{ { "blocked", "Blocked tasks (up to 10; 'bt --blocked' shows all)" }, "bt --blocked | head 10" },
	{ { "taints", "Taints" }, "taints" },
	{ { "mod", "Modules" }, "mod" },
};

static void compose_report(struct query *q, struct call *call, struct writer *writer)
{
	struct crash crash = identify_crash(q);
	struct cell head =
		RECORD(q, keyed("title", text_cell(crash.title)), keyed("kind", text_cell(crash.kind)),
		       keyed("release", utsname_cell(q, UTS_RELEASE)),
		       keyed("arch", text_cell(machine_name(&q->target->machine))),
		       keyed("findings", list_cell(NULL, 0)));

	if (writer->begin_document)
		writer->begin_document(writer, "report", &head);
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		pipeline_run_section(q, sections[i].pipeline, writer, &sections[i].section);
	if (writer->end_document)
		writer->end_document(writer, q->outcome);
}

const struct command report_command = {
	.name = "report",
	.summary = "what went wrong, on one page; this is what runs when no command is given",
	.example = "report",
	.compose = compose_report,
};
