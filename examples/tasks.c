/*
 * Lists the tasks of a kernel's dump, each with its parent. SPDX-License-Identifier: MIT
 *
 *	cc tasks.c $(pkg-config --cflags --libs inquest) -o tasks && ./tasks vmcore
 */
#include <inquest.h>
#include <inttypes.h>

/* Follows task->real_parent->comm. The string lasts until the next call on the handle. */
static const char *parent_name(struct inquest *inquest, const struct inquest_value *task)
{
	struct inquest_value parent, comm;
	const char *name;

	if (inquest_member(inquest, task, "real_parent", &parent) ||
	    inquest_member(inquest, &parent, "comm", &comm) || inquest_string(inquest, &comm, &name))
		return "(unreadable)";
	return name;
}

/* A row has the command's columns, and the object that it stands for: here a struct task_struct. */
static bool print_task(void *inquest, struct inquest_row *row)
{
	const char *comm = inquest_row_text(row, "comm");
	struct inquest_value task;
	uint64_t pid;

	if (comm && inquest_row_integer(row, "pid", &pid) && inquest_row_value(row, &task))
		printf("%" PRIu64 "\t%s\t%s\n", pid, comm, parent_name(inquest, &task));
	return true; /* go on to the next row */
}

static enum inquest_status print_release(struct inquest *inquest)
{
	struct inquest_value value;
	const char *release;
	enum inquest_status status = inquest_eval(inquest, "init_uts_ns.name.release", &value);

	if (status == INQUEST_COMPLETE)
		status = inquest_string(inquest, &value, &release);
	if (status == INQUEST_COMPLETE)
		printf("Linux %s\n", release);
	return status;
}

static void print_notice(void *context, const char *line)
{
	fprintf(stderr, "%s\n", line);
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: tasks DUMP\n", stderr);
		return INQUEST_USAGE;
	}
	struct inquest *inquest = inquest_new();

	if (!inquest)
		return INQUEST_FAILED;
	inquest_on_notice(inquest, print_notice, NULL);

	enum inquest_status status = inquest_open(inquest, argv[1]);

	if (status == INQUEST_COMPLETE)
		status = print_release(inquest);
	if (status == INQUEST_COMPLETE)
		status = inquest_each(inquest, "ps | sort pid", print_task, inquest);
	if (*inquest_error(inquest))
		print_notice(NULL, inquest_error(inquest));
	inquest_free(inquest);
	return (int)status;
}
