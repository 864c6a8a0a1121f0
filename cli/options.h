/* The command line. */
#pragma once

#include <stdbool.h>

#include "core/inquest.h"

struct options {
	enum inquest_format format;
	const char *dump;
	bool live;
	int pid; /* or 0 */
	char **pipelines; /* the last may be made of the words of COMMAND... */
	size_t pipeline_count;
	const char *script;
	bool interactive;
	struct passed_option {
		const char *name, *value;
	} * settings; /* for inquest_set() */
	size_t setting_count;
};

/* If `name` stands where the dump would, takes it out of the arguments. */
bool take_subcommand(char **argv, const char *name);
/* Exits on wrong usage, and after --help and --version. */
void parse_options(int argc, char **argv, struct options *options);
void free_options(struct options *options);
/* A new handle with the settings applied. Exits on failure. */
struct inquest *new_handle(const struct options *options);

/* "text", "json" or "csv". Text has colour on a terminal. Exits on another name. */
enum inquest_format choose_format(const char *name);

/* Of two statuses, the one that the program exits with. */
static inline enum inquest_status worse_status(enum inquest_status a, enum inquest_status b)
{
	static const int severity[] = { [INQUEST_PARTIAL] = 1, [INQUEST_FAILED] = 2, [INQUEST_USAGE] = 3 };

	return severity[b] > severity[a] ? b : a;
}

/* Prints "inquest: " and a line of trusted text on standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *checked(void *allocation);
