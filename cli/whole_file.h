/* A file that appears whole or not at all. The functions complain when they give false. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct whole_file {
	FILE *out;
	char *path, *temporary;
};

bool can_write_file(const char *path);
/* `mode`, less the umask, is for a new file. One that is replaced keeps its own. */
bool begin_file(struct whole_file *file, const char *path, mode_t mode);
bool finish_file(struct whole_file *file);
/* Leaves what was there before. */
void abandon_file(struct whole_file *file);
