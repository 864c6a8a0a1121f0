/* Targets whose input is what a user or a debugger asks of the sample. */
#include "core/gdb/session.h"
#include "tests/fuzz/fuzz.h"

/* The input is never run as a pipeline, since some commands write files. */
void fuzz_expressions(const uint8_t *data, size_t size)
{
	struct inquest *sample = fuzz_sample();
	const char *text = arena_strndup(kit_arena(), (const char *)data, size);
	struct inquest_value value;

	inquest_pipeline_length(sample, text);
	if (inquest_eval(sample, text, &value) == INQUEST_COMPLETE &&
	    inquest_set_variable(sample, "result", &value) == INQUEST_COMPLETE)
		RUN_ALL(sample, "print --depth 2 $result");
}

static bool discard(void *context, const char *bytes, size_t size)
{
	return true;
}

/* Each line goes in as it is, and again framed with its checksum, which no fuzzer would find. */
static void converse(struct query *q, void *input)
{
	struct gdb_session *session = gdb_session_new(q, (struct gdb_output){ discard });

	for (const char *line; (line = strsep((char **)&input, "\n"));) {
		uint8_t sum = 0;

		for (const char *byte = line; *byte; byte++)
			sum += (uint8_t)*byte;

		const char *bytes = arena_printf(q->lasting, "%s$%s#%02x", line, line, sum);

		if (!gdb_session_receive(session, bytes, strlen(bytes)))
			break;
	}
}

void fuzz_gdb_packets(const uint8_t *data, size_t size)
{
	char *text = arena_strndup(kit_arena(), (const char *)data, size);

	/* `monitor` runs commands, and some of them write files. */
	if (!strstr(text, "Rcmd"))
		query_run(&fuzz_sample()->target, converse, text);
}
