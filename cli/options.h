/* The command line. */
#pragma once

#include <stdbool.h>

#include "core/inquest.h"

struct options {
	enum inquest_format format;
	const char *dump;
	char **pipelines; /* the last may be made of the words of COMMAND... */
	size_t pipeline_count;
	struct passed_option {
		const char *name, *value;
	} * settings; /* for inquest_set() */
	size_t setting_count;
};

/* Exits on wrong usage, and after --help and --version. */
void parse_options(int argc, char **argv, struct options *options);
void free_options(struct options *options);
/* A new handle with the settings applied. Exits on failure. */
struct inquest *new_handle(const struct options *options);

/* Prints "inquest: " and a line of trusted text on standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *checked(void *allocation);
