#include "walkers/linux/arch/arch.h"
#include "walkers/linux/live/live.h"
#include "walkers/linux/sched/cpus.h"
#include "walkers/linux/sched/tasks.h"
#include "walkers/linux/stack/owner.h"

/* A full 64 KiB stack of the smallest frames. */
#define MAX_FRAMES 4096

bool is_kernel_code(struct query *q, uint64_t address)
{
	struct symbol symbol;

	return !symbol_at(q, address, &symbol).kind && symbol_is_code(&symbol);
}

static bool seen_before(struct query *q, const struct stack *stack, const struct frame *frame)
{
	/* While the stack pointer rises there can be no loop. */
	if (frame_sp(q, frame) > frame_sp(q, &stack->frames.items[stack->frames.count - 1]))
		return false;
	FOR_EACH_IN(earlier, stack->frames)
		if (frame_sp(q, earlier) == frame_sp(q, frame) && frame_pc(q, earlier) == frame_pc(q, frame))
			return true;
	return false;
}

/* Interrupts and exceptions lead to the task's own stack, and nothing leads away from it or down it. */
static bool goes_astray(struct query *q, struct range own, const struct frame *frame,
			const struct frame *caller)
{
	uint64_t from = frame_sp(q, frame), to = frame_sp(q, caller);

	return is_on_stack(own, from) && (to < from || !is_on_stack(own, to)) &&
	       !linux_arch(q)->in_user_mode(&caller->registers);
}

struct stack unwind_from(struct query *q, struct value task, struct frame first)
{
	const struct linux_arch *arch = linux_arch(q);
	struct range own = task_stack_range(q, task);
	struct shadow_stack shadow = { 0 };
	struct stack stack = { 0 };

	for (struct frame frame = first; !arch->in_user_mode(&frame.registers);) {
		struct frame caller = { 0 };

		query_step(q);
		/* The processor can be interrupted anywhere, but a call returns only to code. */
		frame.guessed |= !frame.interrupted && !is_kernel_code(q, frame_lookup_pc(q, &frame));
		PUSH(q->scratch, &stack.frames, frame);

		struct fault fault = arch->unwind(q, task, &frame, &caller);

		if (!fault.kind)
			fault = undo_graph_hook(q, task, &shadow, &frame, &caller);
		if (!fault.kind && (stack.frames.count == MAX_FRAMES || seen_before(q, &stack, &caller)))
			fault = corrupt_at(frame_sp(q, &frame), "the stack loops");
		if (!fault.kind && goes_astray(q, own, &frame, &caller))
			fault = corrupt_at(frame_sp(q, &frame),
					   "the next frame is not further up the task's stack");
		if (!query_report(q, fault))
			break;
		caller.guessed |= frame.guessed;
		frame = caller;
	}
	return stack;
}

struct fault cpu_frame(struct query *q, uint64_t cpu, struct frame *first)
{
	*first = (struct frame){ .interrupted = true };

	struct fault fault = cpu_registers(q, cpu, &first->registers);

	return fault.kind == FAULT_MISSING && recover_panic_frame(q, cpu, first) ? NO_FAULT : fault;
}

static struct fault sleeping_frame(struct query *q, struct value task, struct frame *first)
{
	struct fault fault = linux_arch(q)->sleeping_frame(q, task, first);

	return fault.kind ? fault : check_saved_frame(q, task, frame_sp(q, first));
}

static bool find_first_frame(struct query *q, struct value task, struct frame *first)
{
	uint64_t cpu;

	*first = (struct frame){ 0 };
	/* A dead task's stack is freed before the task is. */
	if (!value_is_set(q, GET(q, task, task_struct, "stack")))
		return false;
	if (!q->target->image->unstopped && task_is_on_cpu(q, task, &cpu))
		return query_report(q, cpu_frame(q, cpu, first));
	return query_report(q, sleeping_frame(q, task, first));
}

static struct stack unwind_task(struct query *q, struct value task)
{
	struct frame first;

	if (!find_first_frame(q, task, &first))
		return (struct stack){ 0 };

	struct stack stack = unwind_from(q, task, first);

	query_report(q, check_running_stack(q, task, &stack));
	return stack;
}

bool task_first_frame(struct query *q, struct value task, struct frame *first)
{
	return !task_is_in_motion(q, task) && find_first_frame(q, task, first);
}

struct stack task_stack(struct query *q, struct value task)
{
	return q->target->image->unstopped ? unwind_at_rest(q, task, unwind_task) : unwind_task(q, task);
}
