/* Which mounts a namespace has. */
#include "walkers/linux/fs/mounts.h"
#include "walkers/linux/fs/supers.h"
#include "walkers/linux/sched/tasks.h"

/* What the kernel's own mounts have for a namespace: ERR_PTR(-EINVAL). */
#define INTERNAL_NAMESPACE ((uint64_t)-22)
#define MAX_HASH_BUCKETS ((uint64_t)1 << 26)

struct found_mount {
	uint64_t address, order;
};

struct mount_search {
	struct value namespace;
	struct map seen;
	ARRAY(struct found_mount) mounts;
};

struct value first_user_task(struct query *q)
{
	struct value init = find_task(q, 1);

	/* If init has exited, it has let go of both. */
	if (GET(q, init, task_struct, "nsproxy?").fault || GET(q, init, task_struct, "fs?").fault)
		return global(q, "init_task");
	return init;
}

static void find_usual_namespace(struct query *q, void *state)
{
	*(struct value *)state = value_load(q, GET(q, first_user_task(q), task_struct, "nsproxy.mnt_ns"));
}

struct value usual_namespace(struct query *q)
{
	static const struct memo memo = { sizeof(struct value), find_usual_namespace, .perishable = true };

	return *(struct value *)target_memo(q, &memo);
}

bool is_in_namespace(struct query *q, struct value mount)
{
	uint64_t namespace = value_or(q, GET(q, mount, mount, "mnt_ns"), 0);

	return namespace && namespace != (INTERNAL_NAMESPACE & low_bits(8 * q->target->machine.word_size));
}

const char *mount_point(struct query *q, struct value mount)
{
	return location_path(q, mount_root(q, mount), NAMESPACE_ROOT, NULL);
}

static struct iterator iterate_listed(struct query *q, struct value namespace)
{
	/* 6.8 moved a namespace's mounts from a list into a tree. */
	if (HAS(q, mnt_namespace, "mounts:rb_root"))
		return RBTREE(q, GET(q, namespace, mnt_namespace, "mounts"), mount, "mnt_node");
	return LIST(q, GET(q, namespace, mnt_namespace, "list"), mount, "mnt_list");
}

static void add_mount(struct query *q, struct mount_search *search, struct value mount)
{
	uint64_t superblock;

	/* A reader of /proc/mounts keeps its place with a mount that has no filesystem. */
	if (value_peek(q, GET(q, mount, mount, "mnt.mnt_sb"), &superblock) && !superblock)
		return;
	if (map_add(q->scratch, &search->seen, mount.bits))
		PUSH(q->scratch, &search->mounts, (struct found_mount){ mount.bits });
}

static void add_if_member(struct query *q, struct mount_search *search, struct value mount)
{
	if (value_same(q, GET(q, mount, mount, "mnt_ns"), search->namespace))
		add_mount(q, search, AS(q, mount, mount));
}

static void search_hash_table(struct query *q, struct mount_search *search)
{
	struct value count = value_offset(q, global(q, "m_hash_mask"), 1);

	if (count.fault || count.bits > MAX_HASH_BUCKETS)
		return;
	FOR_EACH(bucket, iterate_array(q, global(q, "mount_hashtable"), count))
		FOR_EACH(mount, HLIST(q, bucket.value, mount, "mnt_hash"))
			add_if_member(q, search, mount.value);
}

static int by_order(const void *a, const void *b)
{
	return COMPARE(((const struct found_mount *)a)->order, ((const struct found_mount *)b)->order);
}

/* A mount is also in a hash table, on its filesystem's list and on its parent's. */
static void recover_mounts(struct query *q, struct mount_search *search)
{
	add_if_member(q, search, GET(q, search->namespace, mnt_namespace, "root"));
	search_hash_table(q, search);
	FOR_EACH(super, iterate_supers(q))
		FOR_EACH(mount, iterate_super_mounts(q, super.value))
			add_if_member(q, search, mount.value);
	for (size_t i = 0; i < search->mounts.count; i++) {
		struct value mount = value_number(q, search->mounts.items[i].address);

		search->mounts.items[i].order =
			value_or(q, GET(q, mount, mount, "mnt_id_unique|mnt_id"), UINT64_MAX);
		add_if_member(q, search, GET(q, mount, mount, "mnt_parent"));
		FOR_EACH(child, LIST(q, GET(q, mount, mount, "mnt_mounts"), mount, "mnt_child"))
			add_if_member(q, search, child.value);
	}
	SORT(search->mounts, by_order);
}

static bool next_mount(struct iterator *iterator)
{
	const struct mount_search *search = iterator->state;

	if (iterator->cursor == search->mounts.count)
		return false;
	iterator->index = iterator->cursor++;
	iterator->value = AS(iterator->q,
			     value_number(iterator->q, search->mounts.items[iterator->index].address), mount);
	return true;
}

struct iterator iterate_mounts(struct query *q, struct value namespace)
{
	struct mount_search *search = NEW(q->scratch, struct mount_search);
	struct fault fault = CAPTURE_FAULT(q, {
		FOR_EACH(mount, iterate_listed(q, namespace))
			add_mount(q, search, mount.value);
	});

	search->namespace = namespace;
	/* The first fault tells of the damage; the search would only meet it again. */
	if (!query_report(q, fault) && fault_is_about_memory(fault))
		(void)CAPTURE_FAULT(q, recover_mounts(q, search));
	return (struct iterator){ .q = q, .advance = next_mount, .state = search };
}
