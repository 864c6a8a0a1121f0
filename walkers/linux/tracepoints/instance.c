#include "walkers/linux/tracepoints/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define NAME_PREFIX "inquest_gdb_"

/* Gives a descriptor, or -1 and errno. With no name, it is the folder of all instances. */
static int lock_folder(const struct tracefs *tracefs, const char *name, int options)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/instances/%s", tracefs->root, name);

	int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (descriptor < 0 || !flock(descriptor, LOCK_EX | options))
		return descriptor;

	int error = errno;

	close(descriptor);
	errno = error;
	return -1;
}

static void unlock(int descriptor)
{
	if (descriptor >= 0)
		close(descriptor);
}

static void remove_if_abandoned(struct query *q, struct tracefs tracefs, const char *name)
{
	uint64_t pid;

	if (!parse_number(name + strlen(NAME_PREFIX), 10, &pid))
		return;

	int lock = lock_folder(&tracefs, name, LOCK_NB);

	/* Probes can outlast their instance, if the server died between the two removals. */
	if (lock < 0 && errno != ENOENT)
		return;
	unlock(lock);
	snprintf(tracefs.name, sizeof(tracefs.name), "%s", name);
	if (!tracefs_exists(&tracefs))
		return;
	if (tracefs_remove(&tracefs))
		query_notify(q, "removed the probes of %s, whose server was killed", name);
	else
		query_notify(q, "%s was left by a server that was killed: %s", name, tracefs.error);
}

void remove_abandoned_instances(struct query *q)
{
	struct tracefs tracefs;
	glob_t found = { 0 };

	if (!tracefs_open(q, "", &tracefs))
		return;

	const char *pattern =
		arena_printf(q->scratch, "%s/{instances,events}/" NAME_PREFIX "*", tracefs.root);
	int all = lock_folder(&tracefs, "", 0);

	if (all < 0)
		return;
	glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		remove_if_abandoned(q, tracefs, strrchr(found.gl_pathv[i], '/') + 1);
	globfree(&found);
	unlock(all);
}

void instance_create(struct query *q, struct owned_instance *instance)
{
	struct tracefs *tracefs = &instance->tracefs;

	remove_abandoned_instances(q);
	if (!tracefs_open(q, arena_printf(q->scratch, NAME_PREFIX "%d", (int)getpid()), tracefs))
		query_fail(q, "%s", tracefs->error);

	/* So that no other server finds it before it is locked. */
	int all = lock_folder(tracefs, "", 0);

	instance->exists = tracefs_create(tracefs);
	instance->lock = instance->exists ? lock_folder(tracefs, tracefs->name, LOCK_NB) : -1;

	int error = errno;

	unlock(all);
	if (!instance->exists)
		query_fail(q, "%s", tracefs->error);
	if (instance->lock < 0)
		query_fail(q, "cannot lock the tracefs instance %s: %s", tracefs->name, strerror(error));
}

bool instance_remove(struct owned_instance *instance)
{
	if (!instance->exists)
		return true;

	int all = lock_folder(&instance->tracefs, "", 0);

	unlock(instance->lock);

	bool removed = tracefs_remove(&instance->tracefs);

	unlock(all);
	instance->exists = false;
	return removed;
}
