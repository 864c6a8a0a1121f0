#include "walkers/linux/fs/mounts.h"

#include "walkers/linux/sched/tasks.h"

struct iterator iterate_mounts(struct query *q, struct value namespace)
{
	/* 6.8 moved a namespace's mounts from a list into a tree. */
	if (HAS(q, mnt_namespace, "mounts:rb_root"))
		return RBTREE(q, GET(q, namespace, mnt_namespace, "mounts"), mount, "mnt_node");
	return LIST(q, GET(q, namespace, mnt_namespace, "list"), mount, "mnt_list");
}

struct value first_user_task(struct query *q)
{
	struct value init = find_task(q, 1);

	/* If init has exited, it has let go of both. */
	if (GET(q, init, task_struct, "nsproxy?").fault || GET(q, init, task_struct, "fs?").fault)
		return global(q, "init_task");
	return init;
}

/* A reader of /proc/mounts keeps its place with a mount that has no filesystem. */
static bool is_cursor(struct query *q, struct value mount)
{
	uint64_t superblock;

	return value_peek(q, GET(q, mount, mount, "mnt.mnt_sb"), &superblock) && !superblock;
}

static bool is_hidden_from(struct query *q, struct value mount, struct location root)
{
	bool reachable;

	return !CAPTURE_FAULT(q, location_path(q, mount_root(q, mount), root, &reachable)).kind && !reachable;
}

static void yield_mounts(struct query *q, struct call *call, struct value namespace, struct location root)
{
	FOR_EACH(mount, iterate_mounts(q, namespace))
		if (!is_cursor(q, mount.value) && !is_hidden_from(q, mount.value, root))
			YIELD_WITH(q, call, mount.value, &root);
}

static void walk_mounts(struct query *q, struct value namespace, struct call *call)
{
	const char *pid = call_option(call, "pid");

	if (!value_is_absent(namespace)) {
		yield_mounts(q, call, namespace, NAMESPACE_ROOT);
		return;
	}
	struct value task = pid ? require_task(q, call, pid) : first_user_task(q);
	struct location root = location_of(q, GET(q, task, task_struct, "fs?.root"));

	namespace = GET(q, task, task_struct, "nsproxy?.mnt_ns");
	if (value_is_absent(namespace))
		query_fail(q, "that task has exited, so it has no mounts");
	if (call_option(call, "all") || !value_check(q, root.mount))
		root = NAMESPACE_ROOT;
	yield_mounts(q, call, namespace, root);
}

static struct cell mount_type(struct query *q, struct value mount)
{
	const char *type = value_string_or(q, GET(q, mount, mount, "mnt.mnt_sb.s_type.name"), "");
	const char *subtype = value_string_or(q, GET(q, mount, mount, "mnt.mnt_sb.s_subtype"), NULL);

	return subtype ? printf_cell(q, "%s.%s", type, subtype) : text_cell(type);
}

static struct cell mount_target(struct query *q, const struct item *item)
{
	return text_cell(
		location_path(q, mount_root(q, item->value), *(const struct location *)item->context, NULL));
}

const struct command mounts_command = {
	.name = "mounts",
	.summary = "the mounts, as /proc/PID/mounts shows them for init or another task",
	.example = "mounts --pid 1",
	.options =
		(const struct command_option[]){
			{ "pid", "N", "as this task sees them" },
			{ "all", NULL, "also those outside the task's root" },
			{ 0 },
		},
	.takes = "mnt_namespace",
	.gives = "mount",
	.columns =
		(const struct column[]){
			{ "mount", CELL_ADDRESS },
			{ "source", CELL_TEXT, .path = "mnt_devname" },
			{ "fstype", CELL_TEXT, .compute = mount_type },
			{ "target", CELL_TEXT, .derive = mount_target },
			{ 0 },
		},
	.walk = walk_mounts,
};
