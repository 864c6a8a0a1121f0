/* The options that choose among filesystems. */
#include "walkers/linux/fs/mounts.h"
#include "walkers/linux/fs/supers.h"

static bool says(struct query *q, struct value string, const char *text)
{
	return equal(value_string_or(q, string, ""), text);
}

static bool is_of_type(struct query *q, struct value super, const char *type)
{
	return says(q, GET(q, super, super_block, "s_type.name"), type) ||
	       equal(super_type_cell(q, super).text, type);
}

static bool is_on_device(struct query *q, struct value super, const char *device)
{
	const char *name = starts_with(device, "/dev/") ? device + strlen("/dev/") : device;

	if (says(q, GET(q, super, super_block, "s_id"), name) ||
	    equal(super_device_cell(q, super).text, device))
		return true;
	FOR_EACH(mount, iterate_super_mounts(q, super))
		if (is_in_namespace(q, mount.value) &&
		    says(q, GET(q, mount.value, mount, "mnt_devname"), device))
			return true;
	return false;
}

static bool is_mounted_at(struct query *q, struct value super, const char *target)
{
	/* In a damaged dump, this one may be on no list. */
	if (equal(super_mount_point(q, super) ?: "", target))
		return true;
	FOR_EACH(mount, iterate_super_mounts(q, super)) {
		const char *path = is_in_namespace(q, mount.value) ? mount_point(q, mount.value) : NULL;

		if (path && equal(path, target))
			return true;
	}
	return false;
}

static bool is_chosen(struct query *q, struct value super, const struct call *call)
{
	const char *type = call_option(call, "type"), *device = call_option(call, "device");
	const char *target = call_option(call, "mount");

	return (!type || is_of_type(q, super, type)) && (!device || is_on_device(q, super, device)) &&
	       (!target || is_mounted_at(q, super, without_last_slashes(q, target)));
}

void for_each_chosen_super(struct query *q, struct value input, struct call *call,
			   void (*visit)(struct query *q, struct value super, struct call *call))
{
	bool found = false;

	if (!value_is_absent(input)) {
		if (is_chosen(q, input, call))
			visit(q, AS(q, input, super_block), call);
		return;
	}
	FOR_EACH(super, iterate_supers(q)) {
		struct arena mark = *q->scratch;

		if (is_chosen(q, super.value, call)) {
			found = true;
			visit(q, super.value, call);
		}
		arena_rewind(q->scratch, &mark);
	}
	if (!found && !q->outcome->faults.count &&
	    (call_option(call, "mount") || call_option(call, "device")))
		query_fail(q, "no filesystem has that mount point or device; see 'mounts' and 'supers'");
}
