/* The only code that writes to tracefs. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "walkers/linux/trace/probes.h"

#define MAX_LINE 4096 /* the kernel's own limit for a definition */

struct file_name {
	char text[PATH_MAX];
};

static bool PRINTF_LIKE(2) refuse(struct tracefs *tracefs, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(tracefs->error, sizeof(tracefs->error), format, arguments);
	va_end(arguments);
	return false;
}

static struct file_name at_top(const struct tracefs *tracefs, const char *file)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%s/%s", tracefs->root, file);
	return name;
}

static struct file_name in_instance(const struct tracefs *tracefs, const char *file)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%s/instances/%s/%s", tracefs->root, tracefs->name, file);
	return name;
}

static bool exists(struct file_name name)
{
	return access(name.text, F_OK) == 0;
}

/* Never with O_TRUNC, which on kprobe_events removes everybody's probes. */
static bool append(struct tracefs *tracefs, struct file_name name, const char *text)
{
	int descriptor = open(name.text, O_WRONLY | O_APPEND | O_CLOEXEC);
	bool written = descriptor >= 0 && write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);

	/* Older kernels say this of a probe with errno alone, whose own text is about characters. */
	if (!written && errno == EILSEQ)
		refuse(tracefs, "the kernel refused '%.200s': no instruction starts there", text);
	else if (!written)
		refuse(tracefs, "cannot write '%.200s' to %s: %s", text, name.text, strerror(errno));
	if (descriptor >= 0)
		close(descriptor);
	return written;
}

bool tracefs_open(struct query *q, const char *name, struct tracefs *tracefs)
{
	static const char *const roots[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };
	struct statfs filesystem;

	*tracefs = (struct tracefs){ 0 };
	snprintf(tracefs->name, sizeof(tracefs->name), "%s", name);
	if (!q->target->image->live || q->target->system != &linux_system)
		return refuse(tracefs, "only the running kernel can be probed: use --live");
	for (size_t i = 0; i < COUNT_OF(roots) && !tracefs->root; i++)
		if (!statfs(roots[i], &filesystem) && filesystem.f_type == TRACEFS_MAGIC)
			tracefs->root = roots[i];
	if (!tracefs->root)
		return refuse(tracefs, "tracefs is not mounted: run 'mount -t tracefs tracefs %s'", roots[0]);
	return exists(at_top(tracefs, "kprobe_events")) ||
	       refuse(tracefs, "this kernel was built without CONFIG_KPROBE_EVENTS");
}

static bool has_probes(const struct tracefs *tracefs)
{
	struct file_name group;

	snprintf(group.text, sizeof(group.text), "%s/events/%s", tracefs->root, tracefs->name);
	return exists(group);
}

bool tracefs_exists(struct tracefs *tracefs)
{
	return exists(in_instance(tracefs, "")) || has_probes(tracefs);
}

bool tracefs_write(struct tracefs *tracefs, const char *file, const char *text)
{
	return append(tracefs, in_instance(tracefs, file), text);
}

bool tracefs_create(struct tracefs *tracefs)
{
	struct file_name folder = in_instance(tracefs, "");

	if (tracefs_exists(tracefs))
		return refuse(tracefs, "tracefs already has an instance or events named %s", tracefs->name);
	if (mkdir(folder.text, 0700))
		return refuse(tracefs, "cannot make %s: %s", folder.text, strerror(errno));
	if (tracefs_write(tracefs, "tracing_on", "0"))
		return true;
	rmdir(folder.text);
	return false;
}

/* The kernel's errno says little. In its log, a complaint's line is followed by one with the command. */
static void quote_error_log(struct tracefs *tracefs, const char *definition)
{
	FILE *log = fopen(at_top(tracefs, "error_log").text, "re");
	char line[MAX_LINE], complaint[256] = "";

	if (!log)
		return;
	while (fgets(line, sizeof(line), log)) {
		const char *error = strstr(line, "error: ");

		line[strcspn(line, "\n")] = '\0';
		if (error)
			snprintf(complaint, sizeof(complaint), "%s", error + strlen("error: "));
		else if (strstr(line, definition))
			refuse(tracefs, "the kernel refused '%.200s': %s", definition, complaint);
	}
	fclose(log);
}

bool tracefs_add_probe(struct tracefs *tracefs, const char *event, const char *place, const char *fetches)
{
	char definition[MAX_LINE];
	int length = snprintf(definition, sizeof(definition), "p:%s/%s %s%s%s", tracefs->name, event, place,
			      *fetches ? " " : "", fetches);

	/* A second line would be a second command, about any probe at all. */
	if (length >= MAX_LINE - 1 || strchr(definition, '\n'))
		return refuse(tracefs, "the probe %s does not fit on one line of kprobe_events", event);
	if (append(tracefs, at_top(tracefs, "kprobe_events"), definition))
		return true;
	quote_error_log(tracefs, definition);
	return false;
}

static bool arm_probes(struct tracefs *tracefs, bool on)
{
	char file[sizeof(tracefs->name) + sizeof("events//enable")];

	snprintf(file, sizeof(file), "events/%s/enable", tracefs->name);
	return !has_probes(tracefs) || tracefs_write(tracefs, file, on ? "1" : "0");
}

bool tracefs_enable(struct tracefs *tracefs, bool on)
{
	if (on)
		return arm_probes(tracefs, true) && tracefs_write(tracefs, "tracing_on", "1");
	return tracefs_write(tracefs, "tracing_on", "0") && arm_probes(tracefs, false);
}

bool tracefs_is_on(struct tracefs *tracefs)
{
	FILE *file = fopen(in_instance(tracefs, "tracing_on").text, "re");
	bool on = file && fgetc(file) == '1';

	if (file)
		fclose(file);
	return on;
}

static bool remove_probes(struct tracefs *tracefs)
{
	struct file_name pattern;
	glob_t events = { 0 };
	bool removed = true;

	snprintf(pattern.text, sizeof(pattern.text), "%s/events/%s/*/id", tracefs->root, tracefs->name);
	glob(pattern.text, 0, NULL, &events);
	for (size_t i = 0; i < events.gl_pathc; i++) {
		const char *name = events.gl_pathv[i] + strlen(at_top(tracefs, "events/").text);
		char command[MAX_LINE];

		snprintf(command, sizeof(command), "-:%.*s", (int)(strlen(name) - strlen("/id")), name);
		removed &= append(tracefs, at_top(tracefs, "kprobe_events"), command);
	}
	globfree(&events);
	return removed;
}

bool tracefs_remove(struct tracefs *tracefs)
{
	struct file_name folder = in_instance(tracefs, "");

	/* Even if the instance turns out to be busy, the probes then cost nothing more. */
	if (exists(folder))
		tracefs_enable(tracefs, false);
	if (rmdir(folder.text) && errno != ENOENT)
		return refuse(tracefs, "cannot remove %s: %s", folder.text, strerror(errno));
	return remove_probes(tracefs);
}

/* `definition` is "p:GROUP/EVENT PLACE ...", and `counts` is "EVENT HITS MISSED". */
static void add_if_ours(const struct tracefs *tracefs, struct arena *arena, char *definition, char *counts,
			struct probes *probes)
{
	char *rest;
	const char *group = strtok_r(definition, ":", &rest) ? strtok_r(NULL, "/", &rest) : NULL;
	const char *event = group ? strtok_r(NULL, " ", &rest) : NULL;
	const char *place = event ? strtok_r(NULL, " \n", &rest) : NULL;

	if (!place || !equal(group, tracefs->name) || !strtok_r(counts, " ", &rest))
		return;

	uint64_t hits = strtoull(rest, &rest, 10), missed = strtoull(rest, NULL, 10);

	PUSH(arena, probes,
	     (struct probe){ arena_strdup(arena, event), arena_strdup(arena, place), hits, missed });
}

/* The profile names no groups, but it lists the probes in the same order. */
bool tracefs_list_probes(struct tracefs *tracefs, struct arena *arena, struct probes *probes)
{
	FILE *definitions = fopen(at_top(tracefs, "kprobe_events").text, "re");
	FILE *profile = definitions ? fopen(at_top(tracefs, "kprobe_profile").text, "re") : NULL;
	char definition[2 * MAX_LINE], counts[MAX_LINE];
	bool opened = profile ||
		      refuse(tracefs, "cannot read the probes in %s: %s", tracefs->root, strerror(errno));

	while (profile && fgets(definition, sizeof(definition), definitions) &&
	       fgets(counts, sizeof(counts), profile))
		add_if_ours(tracefs, arena, definition, counts, probes);
	if (definitions)
		fclose(definitions);
	if (profile)
		fclose(profile);
	return opened;
}
