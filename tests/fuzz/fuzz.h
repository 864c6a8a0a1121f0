/* One fuzz target for each parser. A target must survive any bytes; the sanitizers are its only assertions.
 */
#pragma once

#include "tests/kit/seeds.h"

struct fuzz_target {
	const char *name;
	void (*run)(const uint8_t *data, size_t size);
};

/* Ends with an entry of zeros. */
extern const struct fuzz_target fuzz_targets[];

#define TARGET(name) void fuzz_##name(const uint8_t *data, size_t size);
#include "tests/fuzz/targets.def"
#undef TARGET

/* Runs a target and frees what it took from the kit's arena. */
void fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size);

/* Runs each pipeline, whatever its status, and throws the output away. */
#define RUN_ALL(inquest, ...) fuzz_run_pipelines(inquest, (const char *[]){ __VA_ARGS__, NULL })
void fuzz_run_pipelines(struct inquest *inquest, const char *const *pipelines);

/* The path of a file in memory that holds the bytes, until the next call. */
const char *fuzz_file(const void *data, size_t size);
/* The bundled sample. It stays open from one input to the next, since opening it costs a thousand inputs. */
struct inquest *fuzz_sample(void);
