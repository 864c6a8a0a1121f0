/* Merges the records of many rings by time, holding one page of each. */
#include <fnmatch.h>

#include "core/base/bytes.h"
#include "walkers/linux/trace/names.h"
#include "walkers/linux/trace/rings.h"

/* The records of one ring. */
struct stream {
	const struct trace_ring *ring;
	ARRAY(struct ring_page) pages; /* the newest first */
	uint64_t newest_stamp; /* of those pages, when they were listed */
	size_t pages_left;
	struct page_cursor cursor;
	bool has_previous;
	uint64_t lost;
	struct trace_record record;
};

struct trace_reader {
	struct query *q;
	struct trace_filter filter;
	struct trace_names names;
	struct trace_rings rings;
	struct stream *streams;
	struct stream **heap; /* those that have a record, with the earliest on top */
	size_t heap_count;
	bool started;
	uint64_t surplus; /* older records on the pages that hold the last ones */
};

static bool matches(const char *pattern, const char *name)
{
	return name && !fnmatch(pattern, name, 0);
}

/* With a colon, the pattern is for SYSTEM:EVENT or MODULE:FUNCTION. */
static bool matches_in_group(const char *pattern, const char *group, const char *name)
{
	const char *colon = strchr(pattern, ':');
	char group_pattern[128];

	if (!colon)
		return matches(pattern, name);
	snprintf(group_pattern, sizeof(group_pattern), "%.*s", (int)(colon - pattern), pattern);
	return matches(group_pattern, group) && matches(colon + 1, name);
}

static bool is_selected(struct trace_reader *reader, const struct trace_record *record)
{
	const struct trace_filter *filter = &reader->filter;
	const struct trace_format *format = record->format;

	if ((filter->by_pid && filter->pid != (uint64_t)record->pid) ||
	    (filter->by_time && (record->time < filter->since || record->time > filter->until)) ||
	    (filter->event && !(format && matches_in_group(filter->event, format->system, format->name))))
		return false;
	if (filter->comm) {
		const struct cell *comm = comm_of_record(reader->q, &reader->names, record);

		if (!query_report(reader->q, comm->fault) || !matches(filter->comm, comm->text))
			return false;
	}
	if (!filter->function || !record->ip)
		return !filter->function;

	const struct traced_function *function = function_at(reader->q, &reader->names, record->ip);

	return matches_in_group(filter->function, function->module, function->name);
}

static uint64_t code_address(struct query *q, const struct trace_record *record,
			     const struct trace_field *field)
{
	uint64_t address;

	return trace_field_number(q, record, field, &address) && address
		       ? address + record->instance->text_delta
		       : 0;
}

static void decode_record(struct trace_reader *reader, struct stream *stream, const struct ring_event *event)
{
	struct query *q = reader->q;
	struct trace_record *record = &stream->record;
	bool big_endian = q->target->machine.big_endian;
	uint16_t id = decode16(event->data, big_endian);

	if (!record->format || id != record->event_id)
		record->format = format_of_event(q, &reader->names, id);
	record->event_id = id;
	record->has_previous = stream->has_previous && !stream->lost && event->time >= record->time;
	record->elapsed = record->has_previous ? event->time - record->time : 0;
	record->lost_before = stream->lost;
	record->time = event->time;
	record->flags = event->data[2];
	record->preempt_count = event->data[3];
	record->pid = (int32_t)decode32(event->data + 4, big_endian);
	record->data = event->data;
	record->size = event->size;
	record->ip = record->format ? code_address(q, record, record->format->ip) : 0;
	record->caller = record->format ? code_address(q, record, record->format->caller) : 0;
	stream->has_previous = true;
	stream->lost = 0;
}

/* A running kernel may have filled the page again since it was listed. */
static bool is_stale(struct query *q, struct stream *stream)
{
	struct page_cursor *cursor = &stream->cursor;

	if (!q->target->image->live || cursor->offset == cursor->end || cursor->time <= stream->newest_stamp)
		return false;
	query_report(
		q, (struct fault){ FAULT_CHANGED, cursor->address,
				   "trace records were overwritten during the read: stop the tracer first" });
	cursor->offset = cursor->end;
	return true;
}

/* Moves on to the ring's next selected record. */
static bool advance(struct trace_reader *reader, struct stream *stream)
{
	struct query *q = reader->q;
	struct ring_event event;

	for (;;) {
		while (next_event(q, &stream->cursor, &event)) {
			decode_record(reader, stream, &event);
			if (is_selected(reader, &stream->record))
				return true;
		}
		if (!stream->pages_left)
			return false;

		const struct ring_page *page = &stream->pages.items[--stream->pages_left];

		query_step(q);
		stream->lost += page->lost_before;
		if (!load_page(q, stream->ring, page, &stream->cursor) || is_stale(q, stream))
			stream->has_previous = false;
	}
}

/* Its faults are reported when it is read again. */
static uint64_t count_selected(struct trace_reader *reader, const struct stream *stream,
			       struct ring_page *page)
{
	struct stream one_page = *stream;
	uint64_t count = 0;

	one_page.pages.items = page;
	one_page.pages_left = 1;
	(void)CAPTURE_FAULT(reader->q, while (advance(reader, &one_page)) count++);
	return count;
}

/* With a limit, one record more than is wanted gives the first its elapsed time. Returns how many there are.
 */
static uint64_t list_pages(struct trace_reader *reader, struct stream *stream)
{
	struct query *q = reader->q;
	struct page_walk walk = walk_pages(q, stream->ring);
	struct ring_page page;
	uint64_t selected = 0, stamp;

	while (selected <= reader->filter.last && older_page(q, &walk, &page)) {
		PUSH(q->lasting, &stream->pages, page);
		/* The newest page may still be empty, and then its stamp is an old one. */
		if (stream->pages.count <= 2 &&
		    !space_read_integer(require_memory(q), page.data, 8, &stamp).kind)
			stream->newest_stamp = MAX(stream->newest_stamp, stamp);
		if (reader->filter.last)
			selected += count_selected(reader, stream, &page);
	}
	return selected;
}

struct trace_reader *trace_open(struct query *q, const struct trace_filter *filter)
{
	struct trace_reader *reader = NEW(q->lasting, struct trace_reader);
	uint64_t selected = 0;

	*reader = (struct trace_reader){ q, *filter, .rings = trace_rings(q, filter) };
	reader->streams = NEW_ARRAY(q->lasting, struct stream, reader->rings.count);
	reader->heap = NEW_ARRAY(q->lasting, struct stream *, reader->rings.count);
	for (size_t i = 0; i < reader->rings.count; i++) {
		const struct trace_ring *ring = &reader->rings.items[i];

		reader->streams[i] = (struct stream){
			ring,
			.cursor.bytes = arena_alloc(q->lasting, ring->page_size, 1),
			.record = { ring->instance, .cpu = ring->cpu },
		};
		selected += list_pages(reader, &reader->streams[i]);
	}
	reader->surplus = selected - MIN(selected, filter->last);
	return reader;
}

/* Of two records with the same time, the kernel too shows the lower CPU's first. */
static bool is_earlier(const struct stream *a, const struct stream *b)
{
	return a->record.time != b->record.time ? a->record.time < b->record.time : a < b;
}

static void sift_down(struct trace_reader *reader, size_t parent)
{
	struct stream **heap = reader->heap, *moving = heap[parent];

	for (size_t child; (child = 2 * parent + 1) < reader->heap_count; parent = child) {
		child += child + 1 < reader->heap_count && is_earlier(heap[child + 1], heap[child]);
		if (!is_earlier(heap[child], moving))
			break;
		heap[parent] = heap[child];
	}
	heap[parent] = moving;
}

static void drop_earliest(struct trace_reader *reader)
{
	if (!advance(reader, reader->heap[0]))
		reader->heap[0] = reader->heap[--reader->heap_count];
	sift_down(reader, 0);
}

static void start(struct trace_reader *reader)
{
	reader->started = true;
	reader->heap_count = 0;
	for (struct stream *stream = reader->streams; stream < reader->streams + reader->rings.count;
	     stream++) {
		stream->pages_left = stream->pages.count;
		stream->cursor.offset = stream->cursor.end;
		stream->has_previous = false;
		stream->lost = 0;
		if (advance(reader, stream))
			reader->heap[reader->heap_count++] = stream;
	}
	for (size_t i = reader->heap_count / 2; i--;)
		sift_down(reader, i);
	for (uint64_t i = 0; i < reader->surplus && reader->heap_count; i++)
		drop_earliest(reader);
}

const struct trace_record *trace_next(struct trace_reader *reader)
{
	if (!reader->started)
		start(reader);
	else if (reader->heap_count)
		drop_earliest(reader);
	return reader->heap_count ? &reader->heap[0]->record : NULL;
}

uint64_t trace_lost(struct trace_reader *reader)
{
	struct query *q = reader->q;
	uint64_t lost = 0;

	FOR_EACH_IN(ring, reader->rings)
		lost += value_or(q, value_add(q, ring_overwritten(q, ring), ring_dropped(q, ring)), 0);
	return lost;
}

struct trace_names *trace_names_of(struct trace_reader *reader)
{
	return &reader->names;
}
