#include "core/memory/sieve.h"

#include "core/base/parallel.h"
#include "core/target.h"

/* A piece stays in its core's cache from being read to being tested. */
#define PIECE_SIZE (128 * KIB)
#define PIECES_AT_ONCE 2048

struct job {
	struct image_piece piece;
	bool wanted;
};

struct sieve {
	const struct scan *scan;
	const struct image_memory *memory;
	unsigned workers;
	uint8_t *buffers[MAX_WORKERS];
	struct job jobs[PIECES_AT_ONCE];
	size_t count;
	uint64_t wanted_until; /* where a match that began in a wanted piece may end */
	void (*look)(void *context, struct range range);
	void *context;
};

static void test_piece(void *context, unsigned worker, size_t index)
{
	struct sieve *sieve = context;
	struct job *job = &sieve->jobs[index];
	uint8_t *buffer = sieve->buffers[worker];

	job->wanted =
		job->wanted || sieve->memory->fetch(sieve->memory->context, worker, &job->piece, buffer) ||
		sieve->scan->may_match(sieve->scan, job->piece.range.start, buffer, job->piece.range.size);
}

static void run_jobs(struct query *q, struct sieve *sieve)
{
	query_step(q);
	run_in_parallel(sieve->workers, sieve->count, test_piece, sieve);
	for (const struct job *job = sieve->jobs; job < sieve->jobs + sieve->count; job++) {
		struct range range = job->piece.range;

		if (job->wanted || range.start < sieve->wanted_until)
			sieve->look(sieve->context, range);
		if (job->wanted)
			sieve->wanted_until = range.start + range.size + sieve->scan->overlap;
	}
	sieve->count = 0;
}

void sieve_stored(struct query *q, const struct scan *scan, const struct image_memory *memory,
		  void (*look)(void *context, struct range range), void *context)
{
	uint64_t block_size = q->target->image->block_size, piece_size = MAX(PIECE_SIZE, block_size);
	struct sieve *sieve = NEW(q->scratch, struct sieve);

	*sieve = (struct sieve){ scan, memory, worker_count(q->target), .look = look, .context = context };
	for (unsigned i = 0; i < sieve->workers; i++)
		sieve->buffers[i] = arena_alloc(q->scratch, piece_size, 1);
	for (struct range range = { 0 }; scan_next_range(q, scan, memory, &range);) {
		for (uint64_t done = 0; done < range.size;) {
			struct job *job = &sieve->jobs[sieve->count++];

			job->piece.range =
				(struct range){ range.start + done, MIN(range.size - done, piece_size) };
			job->wanted = memory->locate && memory->locate(memory->context, &job->piece);
			done += job->piece.range.size;
			if (sieve->count == PIECES_AT_ONCE)
				run_jobs(q, sieve);
		}
	}
	run_jobs(q, sieve);
}
