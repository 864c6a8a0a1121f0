#include "walkers/linux/tracepoints/collector.h"

#include "walkers/linux/tracepoints/hits.h"

#define DEFAULT_RING_SIZE (16 * MIB)
#define DEFAULT_TOTAL_SIZE (128 * MIB) /* of all the rings, on a machine with many CPUs */
/* The bits of a record's flags for hard and soft interrupts and NMIs. */
#define IN_INTERRUPT 0x58

static void require(struct query *q, struct collector *collector, bool succeeded)
{
	if (!succeeded)
		query_fail(q, "%s", collector->instance.tracefs.error);
}

static void write_file(struct query *q, struct collector *collector, const char *file, const char *text)
{
	require(q, collector, tracefs_write(&collector->instance.tracefs, file, text));
}

static const char *event_file(struct query *q, const struct collector *collector, const char *event,
			      const char *file)
{
	return arena_printf(q->scratch, "events/%s/%s/%s", collector->instance.tracefs.name, event, file);
}

/* A kprobe can stand anywhere in a function whose entry can be traced. */
static void check_place(struct query *q, const struct tracepoint *tracepoint)
{
	struct symbol symbol;
	uint64_t entry =
		symbol_at(q, tracepoint->address, &symbol).kind ? tracepoint->address : symbol.address;
	struct verdict verdict = check_traceable(q, arena_printf(q->scratch, "0x%" PRIx64, entry));

	if (verdict.fault.kind)
		query_fail_with(q, fault_while(q, verdict.fault, tracepoint_describe(q, tracepoint)));
	if (verdict.reason)
		query_fail(q, "%s: %s: %s", tracepoint_describe(q, tracepoint), verdict.reason,
			   verdict.detail);
}

/* In a PID namespace getpid() would name somebody else. This also shows that we can read the rings. */
static int32_t own_kernel_pid(struct query *q, struct collector *collector)
{
	const struct trace_record *marker;

	write_file(q, collector, "trace_options", "markers");
	write_file(q, collector, "tracing_on", "1");
	write_file(q, collector, "trace_marker", "inquest gdbserver");
	write_file(q, collector, "tracing_on", "0");

	struct fault fault = CAPTURE_FAULT(q, marker = trace_next(open_records(q, collector)));

	if (fault.kind)
		query_fail_with(q, fault_while(q, fault, "cannot read the trace buffer"));
	if (!marker)
		query_fail(q, "a marker that was written to the trace buffer cannot be found in it");
	return marker->pid;
}

static void configure_rings(struct query *q, struct collector *collector)
{
	struct collector_settings *settings = &collector->settings;

	if (!settings->ring_size)
		settings->ring_size =
			MIN(DEFAULT_RING_SIZE,
			    MAX(DEFAULT_TOTAL_SIZE / MAX(collector->experiment->cpu_count, 1), MIB));
	settings->ring_size = ROUND_UP(settings->ring_size, KIB);
	write_file(q, collector, "buffer_size_kb",
		   arena_printf(q->scratch, "%" PRIu64, settings->ring_size / KIB));
	/* The default clock is not comparable between CPUs. Changing it also clears our marker away. */
	write_file(q, collector, "trace_clock", "mono");
	/* An instance starts with the top level's options. */
	write_file(q, collector, "trace_options", settings->circular ? "overwrite" : "nooverwrite");
}

static void add_probe(struct query *q, struct collector *collector, const struct tracepoint *tracepoint,
		      const char *event, const char *fetches, const char *filter)
{
	struct tracefs *tracefs = &collector->instance.tracefs;

	if (!tracefs_add_probe(tracefs, event, arena_printf(q->scratch, "0x%" PRIx64, tracepoint->address),
			       fetches))
		query_fail(q, "%s: %s", tracepoint_describe(q, tracepoint), tracefs->error);
	write_file(q, collector, event_file(q, collector, event, "filter"), filter);
}

static bool fetches_strings(const struct plan *plan)
{
	FOR_EACH_IN(fetch, plan->fetches)
		if (fetch->kind == FETCH_STRING || fetch->kind == FETCH_WITNESS)
			return true;
	return false;
}

static void add_location(struct query *q, struct collector *collector, struct tracepoint *tracepoint,
			 const char *filter)
{
	struct arena *arena = collector->experiment->arena;
	struct probed_location location = {
		tracepoint,
		arena_printf(arena, "hit%zu", collector->locations.count),
		.values = NEW_ARRAY(arena, struct fetched, tracepoint->plan.fetches.count + 1),
	};

	add_probe(q, collector, tracepoint, location.event, plan_arguments(q->scratch, &tracepoint->plan),
		  filter);
	if (fetches_strings(&tracepoint->plan)) {
		location.tally = arena_printf(arena, "tally%zu", collector->locations.count);
		add_probe(q, collector, tracepoint, location.tally, "", filter);
	}
	PUSH(arena, &collector->locations, location);
}

static void start_probes(struct query *q, void *argument)
{
	struct collector *collector = argument;

	FOR_EACH_IN(tracepoint, collector->experiment->tracepoints)
		if ((*tracepoint)->enabled)
			check_place(q, *tracepoint);
	instance_create(q, &collector->instance);

	/* Or a tracepoint in vfs_read would fill the rings with our reading of them. */
	const char *filter = arena_printf(q->scratch, "common_pid != %" PRId32 " || common_flags & %d",
					  own_kernel_pid(q, collector), IN_INTERRUPT);

	configure_rings(q, collector);
	FOR_EACH_IN(tracepoint, collector->experiment->tracepoints)
		if ((*tracepoint)->enabled)
			add_location(q, collector, *tracepoint, filter);
	/* The tallies start last and stop first, so that one stands alone only for a dropped record. */
	FOR_EACH_IN(location, collector->locations)
		write_file(q, collector, event_file(q, collector, location->event, "enable"), "1");
	write_file(q, collector, "tracing_on", "1");
	require(q, collector, tracefs_enable(&collector->instance.tracefs, true));
}

static void remove_with_arena(void *instance)
{
	instance_remove(instance);
}

static void remove_probes(struct query *q, struct collector *collector)
{
	if (!instance_remove(&collector->instance))
		query_notify(q, "%s", collector->instance.tracefs.error);
}

void collector_start(struct query *q, struct collector *collector, struct experiment *experiment,
		     struct collector_settings settings)
{
	struct outcome outcome = { 0 };

	*collector = (struct collector){ experiment, settings };
	arena_defer(experiment->arena, remove_with_arena, &collector->instance);
	query_try(q, &outcome, start_probes, collector);
	if (outcome.error) {
		remove_probes(q, collector);
		query_resume_abort(q, &outcome);
		query_fail(q, "%s", outcome.error);
	}
	experiment->state = RUNNING;
}

static void count_missed(struct query *q, struct collector *collector)
{
	struct probes probes = { 0 };

	require(q, collector, tracefs_list_probes(&collector->instance.tracefs, q->scratch, &probes));
	collector->losses.missed = 0;
	FOR_EACH_IN(probe, probes)
		if (starts_with(probe->event, "hit"))
			collector->losses.missed += probe->missed;
}

static void read_while_running(struct query *q, void *argument)
{
	struct fault fault = CAPTURE_FAULT(q, evaluate_records(q, argument));

	/* What changed under our eyes is read again the next time. */
	if (fault.kind && fault.kind != FAULT_CHANGED)
		query_fail_with(q, fault);
	count_missed(q, argument);
}

static void disarm_and_read(struct query *q, void *argument)
{
	struct collector *collector = argument;

	FOR_EACH_IN(location, collector->locations)
		if (location->tally)
			write_file(q, collector, event_file(q, collector, location->tally, "enable"), "0");
	require(q, collector, tracefs_enable(&collector->instance.tracefs, false));

	struct fault fault = CAPTURE_FAULT(q, evaluate_records(q, collector));

	if (fault.kind)
		query_fail_with(q, fault);
	count_missed(q, collector);
	if (collector->experiment->state == RUNNING)
		count_lone_tallies(collector);
}

static void attempt(struct query *q, struct collector *collector, void (*work)(struct query *, void *))
{
	struct outcome outcome = { 0 };

	query_try(q, &outcome, work, collector);
	query_resume_abort(q, &outcome);
	if (outcome.error) {
		collector->experiment->state = STOPPED_BY_ERROR;
		collector->error = arena_strdup(collector->experiment->arena, outcome.error);
	}
}

void collector_stop(struct query *q, struct collector *collector)
{
	struct experiment *experiment = collector->experiment;

	if (!experiment || experiment->state != RUNNING)
		return;
	attempt(q, collector, disarm_and_read);
	if (experiment->state == RUNNING)
		experiment->state = collector->losses.overrun && !collector->settings.circular
					    ? STOPPED_WHEN_FULL
					    : STOPPED_BY_USER;
	remove_probes(q, collector);
}

void collector_catch_up(struct query *q, struct collector *collector)
{
	struct experiment *experiment = collector->experiment;

	/* A ring that is being overwritten cannot be read safely. */
	if (!experiment || experiment->state != RUNNING || collector->settings.circular)
		return;
	attempt(q, collector, read_while_running);
	if (experiment->state != RUNNING)
		remove_probes(q, collector);
	else if (collector->losses.overrun)
		collector_stop(q, collector);
}
