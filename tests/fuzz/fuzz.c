#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tests/kit/files.h"

/* What an input makes a target remember, such as derived types, stays until the target is closed. */
#define USES_OF_SAMPLE 20000

const struct fuzz_target fuzz_targets[] = {
#define TARGET(name) { #name, fuzz_##name },
#include "tests/fuzz/targets.def"
#undef TARGET
	{ 0 },
};

void fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size)
{
	const struct arena mark = *kit_arena();

	target->run(data, size);
	arena_rewind(kit_arena(), &mark);
}

void fuzz_run_pipelines(struct inquest *inquest, const char *const *pipelines)
{
	FILE *nowhere = fopen("/dev/null", "w");

	for (; *pipelines; pipelines++) {
		inquest_run(inquest, *pipelines, INQUEST_TEXT, nowhere);
		inquest_run(inquest, *pipelines, INQUEST_JSON, nowhere);
	}
	fclose(nowhere);
}

const char *fuzz_file(const void *data, size_t size)
{
	static int descriptor = -1;

	if (descriptor < 0)
		descriptor = memfd_create("input", MFD_CLOEXEC);
	assert_int_equal(ftruncate(descriptor, 0), 0);
	assert_int_equal(pwrite(descriptor, data, size, 0), size);
	return arena_printf(kit_arena(), "/dev/fd/%d", descriptor);
}

struct inquest *fuzz_sample(void)
{
	static struct inquest *sample;
	static unsigned uses;

	if (uses++ % USES_OF_SAMPLE == 0) {
		inquest_free(sample);
		sample = inquest_new();
		assert_int_equal(inquest_open(sample, kit_sample()), INQUEST_COMPLETE);
	}
	return sample;
}
