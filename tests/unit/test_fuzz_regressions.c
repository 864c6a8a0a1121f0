/* Inputs that once crashed or hung a parser: tests/fuzz/regressions/TARGET-FAULT. They must now run to the
 * end. */
#include <glob.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

#define MAX_INPUT (64 * KIB)

static void replay(const struct fuzz_target *target, const char *path)
{
	static uint8_t bytes[MAX_INPUT];
	FILE *file = fopen(path, "r");

	assert_non_null(file);

	size_t size = fread(bytes, 1, sizeof(bytes), file);

	assert_true(feof(file));
	fclose(file);
	print_message("%s\n", path);
	/* An exact copy, so that the sanitizer sees its end. */
	fuzz_run(target, arena_copy(kit_arena(), bytes, size), size);
}

static void every_input_is_survived(void **unused)
{
	const char *folder =
		arena_printf(kit_arena(), "%s/tests/fuzz/regressions", getenv("SOURCE_DIR") ?: ".");
	size_t replayed = 0;
	glob_t inputs;

	assert_int_equal(glob(arena_printf(kit_arena(), "%s/*", folder), 0, NULL, &inputs), 0);
	for (size_t i = 0; i < inputs.gl_pathc; i++) {
		for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
			if (starts_with(basename(inputs.gl_pathv[i]), target->name)) {
				replay(target, inputs.gl_pathv[i]);
				replayed++;
			}
		}
	}
	assert_int_equal(replayed, inputs.gl_pathc);
	globfree(&inputs);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_input_is_survived) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
