/* The pages of one ring, and the events on a page. */
#pragma once

#include "walkers/linux/trace/records.h"

/* Every record starts with a struct trace_entry: a 16-bit id, two bytes of flags and a 32-bit PID. */
#define RECORD_HEADER_SIZE 8

/* Whether it is known to have been built without ftrace. */
bool kernel_lacks_tracing(struct query *q);

struct ring_page {
	uint64_t data; /* the address of its struct buffer_data_page */
	uint64_t consumed; /* bytes that a reader has already taken */
	uint64_t lost_before; /* records that were overwritten between the previous page and this one */
};

/* Goes from the newest page to the oldest, so that the last records cost no more than their own pages. */
struct page_walk {
	const struct trace_ring *ring;
	uint64_t newest, reader;
	uint64_t next; /* a struct buffer_page, or 0 at the end */
};

struct page_walk walk_pages(struct query *q, const struct trace_ring *ring);
bool older_page(struct query *q, struct page_walk *walk, struct ring_page *page);

/* Records that were overwritten by newer ones, and those that found no room. */
struct value ring_overwritten(struct query *q, const struct trace_ring *ring);
struct value ring_dropped(struct query *q, const struct trace_ring *ring);
/* How many it holds, by the kernel's counters. */
struct value ring_unread(struct query *q, const struct trace_ring *ring);

/* A copy of a page, and a place in it. */
struct page_cursor {
	uint8_t *bytes; /* the caller's, of the ring's page size */
	uint64_t address, time;
	uint32_t offset, unread, end;
};

struct ring_event {
	uint64_t time;
	const uint8_t *data;
	uint32_t size;
};

/* After a fault, which is reported, the cursor is at its end. */
bool load_page(struct query *q, const struct trace_ring *ring, const struct ring_page *page,
	       struct page_cursor *cursor);
/* The next event that holds a record and has not been consumed. */
bool next_event(struct query *q, struct page_cursor *cursor, struct ring_event *event);
