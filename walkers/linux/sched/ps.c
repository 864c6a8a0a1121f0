#include "walkers/linux/sched/cpus.h"
#include "walkers/linux/sched/tasks.h"

static void walk_tasks(struct query *q, struct value input, struct call *call)
{
	if (!value_is_absent(input)) {
		YIELD(q, call, AS(q, input, task_struct));
		return;
	}
	FOR_EACH_IN(operand, call->operands)
		YIELD(q, call, require_task(q, call, *operand));
	if (call_option(call, "idle"))
		FOR_EACH(cpu, iterate_online_cpus(q))
			YIELD(q, call, AS(q, GET(q, cpu_runqueue(q, cpu.index), rq, "idle"), task_struct));
	if (!call->operands.count)
		FOR_EACH(task, iterate_tasks(q))
			YIELD(q, call, task.value);
}

const struct command ps_command = {
	.name = "ps",
	.operands = "[PID...]",
	.summary = "the tasks, with a row for each thread",
	.example = "ps",
	.options = (const struct command_option[]){ { "idle", NULL, "also each CPU's idle task" }, { 0 } },
	.takes = "task_struct",
	.gives = "task_struct",
	.columns =
		(const struct column[]){
			{ "task", CELL_ADDRESS },
			{ "pid", CELL_NUMBER, .path = "pid" },
			{ "tgid", CELL_NUMBER, .path = "tgid" },
			{ "ppid", CELL_NUMBER, .path = "real_parent.tgid" },
			{ "cpu", CELL_UNSIGNED, .compute = task_cpu_cell },
			{ "state", CELL_TEXT, .compute = task_state_cell },
			{ "comm", CELL_TEXT, .path = "comm" },
			{ 0 },
		},
	.walk = walk_tasks,
};
