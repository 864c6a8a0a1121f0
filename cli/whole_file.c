/* Writes beside the file, and renames. A device or a pipe is written as it is. */
#include "cli/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/common.h"
#include "cli/escape.h"

static bool cannot_write(const char *path)
{
	emit(stderr, "inquest: cannot write %s: %s\n", path, strerror(errno));
	return false;
}

static char *in_same_folder(const char *path, const char *name)
{
	return formatted("%.*s%s", (int)(basename(path) - path), path, name);
}

bool can_write_file(const char *path)
{
	char *folder = in_same_folder(path, ".");
	bool can = !access(path, W_OK) || !access(folder, W_OK) || cannot_write(path);

	free(folder);
	return can;
}

static mode_t masked(mode_t mode)
{
	mode_t mask = umask(0);

	umask(mask);
	return mode & ~mask;
}

bool begin_file(struct whole_file *file, const char *path, mode_t mode)
{
	struct stat before;
	bool exists = !stat(path, &before);
	char *real = realpath(path, NULL);

	*file = (struct whole_file){ .path = real ? real : checked(strdup(path)) };
	if (exists && !S_ISREG(before.st_mode)) {
		file->out = fopen(path, "we");
	} else {
		file->temporary = in_same_folder(file->path, ".inquest-XXXXXX");

		int descriptor = mkostemp(file->temporary, O_CLOEXEC);

		if (descriptor >= 0) {
			fchmod(descriptor, exists ? before.st_mode & 0777 : masked(mode));
			file->out = checked(fdopen(descriptor, "w"));
		}
	}
	if (file->out)
		return true;
	cannot_write(path);
	free(file->path);
	free(file->temporary);
	return false;
}

static void release(struct whole_file *file)
{
	fclose(file->out);
	free(file->path);
	free(file->temporary);
}

void abandon_file(struct whole_file *file)
{
	if (file->temporary)
		unlink(file->temporary);
	release(file);
}

bool finish_file(struct whole_file *file)
{
	bool is_whole =
		!fflush(file->out) && !ferror(file->out) &&
		(!file->temporary || (!fsync(fileno(file->out)) && !rename(file->temporary, file->path)));

	if (is_whole) {
		release(file);
		return true;
	}
	cannot_write(file->path);
	abandon_file(file);
	return false;
}
