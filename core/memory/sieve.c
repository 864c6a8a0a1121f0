#include "core/memory/sieve.h"

#include "core/target.h"

/* A piece stays in its core's cache from being read to being tested. */
#define PIECE_SIZE (128 * KIB)
#define PIECES_AT_ONCE 2048

struct job {
	struct image_piece piece;
	bool wanted;
};

struct sieve {
	struct query *q;
	const struct scan *scan;
	const struct image_memory *memory;
	uint64_t piece_size;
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

void sieve_flush(struct sieve *sieve)
{
	crew_share(&sieve->q->target->crew, sieve->count, test_piece, sieve);
	for (const struct job *job = sieve->jobs; job < sieve->jobs + sieve->count; job++) {
		struct range range = job->piece.range;

		if (job->wanted || range.start < sieve->wanted_until)
			sieve->look(sieve->context, range);
		if (job->wanted)
			sieve->wanted_until = range.start + range.size + sieve->scan->overlap;
	}
	sieve->count = 0;
}

void sieve_add(struct sieve *sieve, struct range range)
{
	const struct image_memory *memory = sieve->memory;

	for (uint64_t done = 0; done < range.size;) {
		struct job *job = &sieve->jobs[sieve->count++];

		job->piece.range =
			(struct range){ range.start + done, MIN(range.size - done, sieve->piece_size) };
		job->wanted = memory->locate && memory->locate(memory->context, &job->piece);
		done += job->piece.range.size;
		if (sieve->count == PIECES_AT_ONCE)
			sieve_flush(sieve);
	}
}

struct sieve *sieve_new(struct query *q, const struct scan *scan, const struct image_memory *memory,
			void (*look)(void *context, struct range range), void *context)
{
	struct sieve *sieve = NEW(q->scratch, struct sieve);

	*sieve = (struct sieve){ q,
				 scan,
				 memory,
				 MAX(PIECE_SIZE, q->target->image->block_size),
				 .look = look,
				 .context = context };
	for (unsigned i = 0; i < q->target->crew.size; i++)
		sieve->buffers[i] = arena_alloc(q->scratch, sieve->piece_size, 1);
	return sieve;
}
