#include "core/base/mapped_files.h"

#include <sys/stat.h>
#include <time.h>

#include "core/target.h"

struct mapped_file {
	const char *path;
	struct stat status;
};

struct mapped_files {
	ARRAY(struct mapped_file) list;
	struct timespec checked;
};

static const struct memo memo = { sizeof(struct mapped_files) };

void mapped_files_add(struct query *q, const char *path, int descriptor)
{
	struct mapped_files *files = target_memo(q, &memo);
	struct mapped_file file = { arena_strdup(&q->target->arena, path) };

	if (fstat(descriptor, &file.status) == 0)
		PUSH(&q->target->arena, &files->list, file);
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool has_changed(const struct mapped_file *file)
{
	struct stat now;

	return stat(file->path, &now) == 0 && now.st_dev == file->status.st_dev &&
	       now.st_ino == file->status.st_ino &&
	       (now.st_size != file->status.st_size || !same_time(now.st_mtim, file->status.st_mtim));
}

void mapped_files_check(struct query *q)
{
	struct mapped_files *files = target_memo(q, &memo);
	struct timespec now;

	/* Once for each tick will do: a script makes thousands of queries in one. */
	if (!files->list.count || clock_gettime(CLOCK_MONOTONIC_COARSE, &now) ||
	    same_time(now, files->checked))
		return;
	FOR_EACH_IN(file, files->list)
		if (has_changed(file))
			query_fail(q, "%s was written over while it was in use: open %s again", file->path,
				   q->target->path);
	files->checked = now;
}
