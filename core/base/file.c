#include "core/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/memory/live.h"
#include "core/target.h"

static void close_descriptor(void *descriptor)
{
	close(*(int *)descriptor);
}

void file_close_with_target(struct query *q, int descriptor)
{
	struct arena *arena = &q->target->arena;

	arena_defer(arena, close_descriptor, arena_copy(arena, &descriptor, sizeof(descriptor)));
}

int file_open_input(struct query *q, const char *path)
{
	struct arena *arena = &q->target->arena;
	/* Without O_NONBLOCK, opening a FIFO that has no writer would hang. */
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (descriptor < 0)
		query_fail(q, "cannot open %s: %s%s", path, strerror(errno),
			   errno == EACCES ? ". Dumps usually belong to root: try sudo" : "");
	fcntl(descriptor, F_SETFL, 0);
	file_close_with_target(q, descriptor);
	PUSH(arena, &q->target->input_paths, arena_strdup(arena, path));
	return descriptor;
}

char *file_read_whole(struct query *q, const char *path, size_t limit, size_t *size)
{
	int descriptor = file_open_input(q, path);
	struct text contents = { q->lasting };
	struct stat status = { 0 };
	char piece[64 * KIB];
	ssize_t length = 0;

	/* The size is only an early warning: files in /proc and pipes have none. */
	fstat(descriptor, &status);
	while ((uint64_t)status.st_size <= limit && contents.length <= limit &&
	       (length = read(descriptor, piece, sizeof(piece))) > 0)
		text_append(&contents, piece, (size_t)length);
	if (length < 0)
		query_fail(q, "cannot read %s: %s", path, strerror(errno));
	if ((uint64_t)status.st_size > limit || contents.length > limit)
		query_fail(q, "%s is larger than the limit of %s: is it the right file?", path,
			   format_size(q->scratch, limit));
	*size = contents.length;
	return arena_copy(&q->target->arena, text_string(&contents), contents.length + 1);
}

static void check_replaceable(struct query *q, const char *path)
{
	struct stat output, input;

	if (stat(path, &output) != 0)
		return;
	if (!S_ISREG(output.st_mode))
		query_fail(q, "%s is not a regular file: name a file to write", path);
	FOR_EACH_IN(input_path, q->target->input_paths)
		if (!stat(*input_path, &input) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			query_fail(q, "%s is an input, and inputs are never written: choose another name",
				   path);
}

static void discard(void *resource)
{
	struct output_file *file = resource;

	if (file->stream)
		fclose(file->stream);
	if (file->temporary_path)
		unlink(file->temporary_path);
}

struct output_file *output_file_create(struct query *q, const char *path)
{
	struct output_file *file = NEW(q->lasting, struct output_file);
	char *temporary_path = arena_printf(q->lasting, "%s.partial-XXXXXX", path);

	if (live_is_rehearsing(q))
		query_fail(q, "%s has been written already", path);
	check_replaceable(q, path);
	file->path = arena_strdup(q->lasting, path);
	arena_defer(q->lasting, discard, file);

	int descriptor = mkostemp(temporary_path, O_CLOEXEC);

	if (descriptor < 0)
		query_fail(q, "cannot write %s: %s", path, strerror(errno));
	file->temporary_path = temporary_path;
	file->stream = fdopen(descriptor, "w");
	if (!file->stream) {
		close(descriptor);
		query_abort(q, "out of memory");
	}
	return file;
}

void output_file_commit(struct query *q, struct output_file *file)
{
	if (fflush(file->stream) || ferror(file->stream) || fsync(fileno(file->stream)) ||
	    rename(file->temporary_path, file->path))
		query_fail(q, "cannot write %s: %s", file->path, strerror(errno));
	file->temporary_path = NULL;
}
