/* libFuzzer's entry. It passes over options that start with two dashes, so `--NAME` selects the target. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *chosen;

/* The linker puts this in place of the searches for a near name, which would take nearly all of the time. */
void suggest_nothing(void);

void suggest_nothing(void)
{
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	const char *option = *count > 1 ? (*arguments)[1] : "";

	for (chosen = fuzz_targets; chosen->name; chosen++)
		if (starts_with(option, "--") && equal(option + 2, chosen->name))
			return 0;
	fputs("usage: fuzzer --TARGET [LIBFUZZER'S ARGUMENTS], with a target from targets.def\n", stderr);
	exit(INQUEST_USAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_run(chosen, data, size);
	return 0;
}
