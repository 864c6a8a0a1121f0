/* The stacks of a process's threads. */
#pragma once

#include "core/stack/frame.h"
#include "walkers/process/process.h"

struct thread_stack {
	ARRAY(struct frame) frames;
};

/* Fills in the registers, if the process is running. False, with the fault reported, if there are none. */
bool thread_load_registers(struct query *q, struct thread *thread);
/* In the scratch arena. What ends it early is reported. */
struct thread_stack thread_stack(struct query *q, struct thread *thread);

/* Whether the process could have run code at this address. */
bool is_executable(struct query *q, uint64_t address);

/* If `frame` is the code that a signal handler returns to, sets `*fault` and the frame that was interrupted.
 */
bool leave_signal_handler(struct query *q, const struct frame *frame, struct frame *interrupted,
			  struct fault *fault);
/* A step for MIPS code without unwinding information, which is most of it. */
struct fault mips_step_by_code(struct query *q, const struct frame *frame, struct frame *caller);
