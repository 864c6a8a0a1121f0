/*
 * Damages the pages that a clean run of a command reads, and runs it again. It must not crash, hang or swell,
 * its output must be well-formed, and each row must be about a thing that the clean run had, or have a fault.
 *
 *	test_seeded_damage [DUMP [CASES [FIRST [PIPELINE]]]]
 *
 * A case is a child of a process that has read the symbols and types, except that one in 25 opens the dump
 * anew and may find those damaged. Its number is its seed. A run of one case prints the output.
 */
#include <jansson.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/memory/page_cache.h"
#include "tests/kit/files.h"
#include "tests/kit/kit.h"
#include "tests/kit/wounds.h"

#define DEFAULT_CASES 300
#define COLD_EVERY 25
#define TEXT_EVERY 7
#define MAX_PAGES_HURT 3
#define MAX_PAGES 65536
/* These leave room for the sanitizers. */
#define CPU_SECONDS 20
#define MAX_RESIDENT_KIB (1024L * 1024)

enum verdict {
	UNCHANGED = 10,
	CHANGED,
	REPORTED,
	WRONG,
};

/* Shared with the child that makes the clean run. */
struct clean_run {
	uint64_t output_hash;
	size_t output_size, page_count, identity_count;
	uint64_t pages[MAX_PAGES], identities[MAX_PAGES];
};

static struct trial {
	const char *pipeline, *identity, *frames;
	bool whole_rows;
	struct clean_run *clean;
} trials[] = {
#define TRIAL(...) { __VA_ARGS__ },
#include "tests/unit/seeded_damage.def"
};

static struct harness {
	const char *path;
	struct inquest *warm;
	struct wounds wounds;
	struct clean_run *tables; /* the pages that opening reads */
	bool verbose;
	/* Of the case in hand. */
	const struct trial *trial;
	uint64_t random;
	bool cold;
} harness;

static struct clean_run *new_clean_run(void)
{
	void *shared = mmap(NULL, sizeof(struct clean_run), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(shared, MAP_FAILED);
	return shared;
}

static void take_pages_read(struct target *target, struct clean_run *run)
{
	for (size_t i = 0; i < target->blocks_read.capacity; i++) {
		const struct map_entry *entry = &target->blocks_read.entries[i];

		for (unsigned bit = 0; bit < 64 && run->page_count < MAX_PAGES; bit++)
			if (entry->number >> bit & 1)
				run->pages[run->page_count++] =
					((entry->key >> 8) * 64 + bit) * target->image->block_size;
	}
	target->blocks_read = (struct map){ 0 };
}

static void add_wounds(void)
{
	const struct clean_run *run = harness.cold ? harness.tables : harness.trial->clean;
	uint64_t *random = &harness.random;
	enum wound_kind kind = next_random(random) % WOUND_KIND_COUNT;

	for (size_t count = 1 + next_random(random) % MAX_PAGES_HURT; count--;) {
		uint64_t page = run->pages[next_random(random) % run->page_count];

		wounds_add(&harness.wounds, kind, page, run->pages[next_random(random) % run->page_count],
			   random);
		if (harness.verbose)
			printf("%s at physical %#" PRIx64 "\n", wound_names[kind], page);
	}
}

static void open_dump(struct query *q, void *unused)
{
	q->target->path = harness.path;

	struct image *image = image_open(q, harness.path);

	wounds_attach(&harness.wounds, image);
	if (harness.cold)
		add_wounds();
	target_attach(q, image);
}

static char *run_pipeline(struct inquest *inquest, const char *pipeline, enum inquest_format format,
			  enum inquest_status *status)
{
	char *output;
	size_t size;
	FILE *stream = open_memstream(&output, &size);

	*status = inquest_run(inquest, pipeline, format, stream);
	fclose(stream);
	if (harness.verbose)
		printf("%s%s\n", output, inquest_error(inquest));
	return output;
}

static uint64_t hash_cell(json_t *object, const char *key)
{
	return hash_text(json_string_value(json_object_get(object, key)) ?: "");
}

/* Visits the identity of the row, and of each frame that is not marked as a guess. */
static bool visit_row(json_t *row, bool (*visit)(uint64_t identity))
{
	const struct trial *trial = harness.trial;
	uint64_t identity = hash_cell(row, trial->identity);
	json_t *frame;
	size_t i;

	json_array_foreach(trial->frames ? json_object_get(row, trial->frames) : NULL, i,
			   frame) if (!json_is_true(json_object_get(frame, "guessed")) &&
				      !visit(identity * 31 + hash_cell(frame, "address"))) return false;
	return visit(identity);
}

static uint64_t hash_row(json_t *row)
{
	return hash_text(json_dumps(row, JSON_COMPACT));
}

static bool remember(uint64_t identity)
{
	struct clean_run *clean = harness.trial->clean;

	if (clean->identity_count == MAX_PAGES)
		return false;
	clean->identities[clean->identity_count++] = identity;
	return true;
}

static bool is_known(uint64_t identity)
{
	const struct clean_run *clean = harness.trial->clean;

	return memmem(clean->identities, clean->identity_count * sizeof(identity), &identity,
		      sizeof(identity));
}

static bool has_fault(json_t *result, size_t row)
{
	json_t *fault;
	size_t i;

	json_array_foreach(json_object_get(result, "faults"), i, fault)
	{
		json_t *its_row = json_object_get(fault, "row");

		if (json_is_number(its_row) && (size_t)json_number_value(its_row) == row)
			return true;
	}
	return json_object_get(result, "faults_omitted");
}

/* A child frees nothing, and the sanitizer's allocator would take a tenth of its time. */
static void *allocate_for_json(size_t size)
{
	static char *next, *end;

	size = ROUND_UP(size, sizeof(max_align_t));
	if (size > (size_t)(end - next)) {
		next = mmap(NULL, size + MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		end = next + size + MIB;
	}
	return (next += size) - size;
}

static void keep_json(void *memory)
{
}

/* jansson's integers are signed. */
static json_t *parse(const char *output)
{
	return json_loads(output, JSON_DECODE_INT_AS_REAL, NULL);
}

static enum verdict complain(const char *what, const char *text)
{
	fprintf(stderr, "%s: %.400s\n", what, text);
	return WRONG;
}

static enum verdict run_clean(void)
{
	const struct trial *trial = harness.trial;
	enum inquest_status status;
	const char *output = run_pipeline(harness.warm, trial->pipeline, INQUEST_JSON, &status);
	json_t *row;
	size_t i;

	if (status == INQUEST_USAGE)
		return complain(trial->pipeline, inquest_error(harness.warm));
	/* This dump does not have what the command is about. */
	if (status == INQUEST_FAILED || strstr(output, "\"rows\":[],\"status\":\"partial\""))
		return UNCHANGED;
	take_pages_read(&harness.warm->target, trial->clean);
	trial->clean->output_size = strlen(output);
	trial->clean->output_hash = hash_text(output);
	json_array_foreach(
		trial->identity ? json_object_get(parse(output), "rows") : NULL, i,
		row) if (!json_object_get(row, trial->identity) || !visit_row(row, remember) ||
			 !remember(hash_row(row))) return complain("too many rows, or no such column",
								   trial->pipeline);
	return UNCHANGED;
}

static enum verdict check_text(const char *output)
{
	for (const char *at = output; *at; at++)
		if ((unsigned char)*at < ' ' && *at != '\n' && *at != '\t')
			return complain("a control character", at);
	return UNCHANGED;
}

static enum verdict check_json(const char *output, enum inquest_status status)
{
	const struct trial *trial = harness.trial;
	enum wound_kind kind = harness.wounds.items[0].kind;

	if (hash_text(output) == trial->clean->output_hash)
		return UNCHANGED;

	json_t *result = parse(output), *row;
	size_t i;

	if (!result)
		return complain("not JSON", output);
	json_array_foreach(trial->identity ? json_object_get(result, "rows") : NULL, i, row)
	{
		if (!visit_row(row, is_known) && !has_fault(result, i))
			return complain("an invented row", json_dumps(row, JSON_COMPACT));
		if (trial->whole_rows && (kind == WOUND_LOST_PAGE || kind == WOUND_ZEROED_PAGE) &&
		    !is_known(hash_row(row)) && !has_fault(result, i))
			return complain("a wrong cell", json_dumps(row, JSON_COMPACT));
	}
	if (status)
		return REPORTED;
	/* A page that cannot be read is never a reason for another answer. */
	return kind == WOUND_LOST_PAGE ? complain("a complete result that differs", output) : CHANGED;
}

static enum verdict run_damaged(void)
{
	struct inquest *inquest = harness.cold ? inquest_new() : harness.warm;
	enum inquest_status status;

	if (harness.cold && query_run(&inquest->target, open_dump, NULL) == INQUEST_FAILED)
		return *inquest_error(inquest) ? REPORTED : complain("no message", "on opening");
	if (!harness.cold)
		add_wounds();
	if (next_random(&harness.random) % TEXT_EVERY == 0 &&
	    check_text(run_pipeline(inquest, harness.trial->pipeline, INQUEST_TEXT, &status)) == WRONG)
		return WRONG;

	const char *output = run_pipeline(inquest, harness.trial->pipeline, INQUEST_JSON, &status);

	if (status == INQUEST_USAGE && *inquest_error(inquest))
		return REPORTED; /* the pipeline names what the damage took away */
	return check_json(output, status);
}

static enum verdict in_child(enum verdict (*work)(void))
{
	struct rusage usage;
	int status;

	fflush(NULL);

	pid_t child = fork();

	if (!child) {
		setrlimit(RLIMIT_CPU, &(struct rlimit){ CPU_SECONDS, CPU_SECONDS + 1 });
		status = (int)work();
		fflush(NULL);
		_exit(status);
	}
	assert_int_equal(wait4(child, &status, 0, &usage), child);
	if (!WIFEXITED(status))
		return complain("ended by a signal", strsignal(WTERMSIG(status)));
	if (usage.ru_maxrss > MAX_RESIDENT_KIB)
		return complain("too much memory", "over 1 GiB");
	return WEXITSTATUS(status) >= UNCHANGED && WEXITSTATUS(status) < WRONG ? WEXITSTATUS(status) : WRONG;
}

/* Builds the indexes that every case would, and leaves no page in the cache. */
static void warm_up(void)
{
	struct target *target = &(harness.warm = inquest_new())->target;
	struct inquest_value value;

	assert_int_equal(query_run(target, open_dump, NULL), INQUEST_COMPLETE);
	assert_int_equal(
		inquest_eval(harness.warm, "sizeof(init_task) + sizeof(pid_t) + PIDTYPE_PID", &value),
		INQUEST_COMPLETE);
	take_pages_read(target, harness.tables = new_clean_run());
	page_cache_clear(target->cache);
	target->generation++;
}

/* A command that does much gets fewer cases. Time would be a better measure, but does not repeat. */
static size_t share_of(const struct clean_run *run)
{
	return run->page_count ? 1 + 4000 / (100 + run->page_count + run->output_size / 200) : 0;
}

static bool run_cases(uint64_t first, uint64_t count, const char *only)
{
	ARRAY(const struct trial *) usable = { 0 };
	size_t commands = 0;
	unsigned tally[WRONG + 1] = { 0 };

	for (struct trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
		harness.trial = trial;
		trial->clean = new_clean_run();
		if (!only || equal(only, trial->pipeline))
			tally[WRONG] += in_child(run_clean) == WRONG;
		commands += trial->clean->page_count != 0;
		for (size_t i = 0; i < share_of(trial->clean); i++)
			PUSH(kit_arena(), &usable, trial);
	}
	harness.verbose = count == 1;
	for (uint64_t seed = first; usable.count && seed < first + count; seed++) {
		harness.random = seed;
		harness.trial = usable.items[next_random(&harness.random) % usable.count];
		harness.cold = seed % COLD_EVERY == COLD_EVERY - 1;

		enum verdict verdict = in_child(run_damaged);

		tally[verdict]++;
		if (verdict == WRONG)
			fprintf(stderr, "FAILED: test_seeded_damage %s 1 %" PRIu64 " '%s'\n", harness.path,
				seed, harness.trial->pipeline);
	}
	printf("%zu commands: %u cases as before, %u with other values, %u reported, %u wrong\n",
	       usable.count, tally[UNCHANGED], tally[CHANGED], tally[REPORTED], tally[WRONG]);
	/* Damage that nothing ever notices has not been done. */
	return !tally[WRONG] && (count < 100 || tally[REPORTED]);
}

int main(int count, char **arguments)
{
	harness.path = count > 1 ? arguments[1] : kit_sample();
	json_set_alloc_funcs(allocate_for_json, keep_json);
	warm_up();

	bool passed = run_cases(count > 3 ? strtoull(arguments[3], NULL, 10) : 0,
				count > 2 ? strtoull(arguments[2], NULL, 10) : DEFAULT_CASES,
				count > 4 ? arguments[4] : NULL);

	inquest_free(harness.warm);
	return !passed;
}
