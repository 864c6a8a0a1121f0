/*
 * Trace frames, kept as GDB's trace files and qTBuffer hold them: a 16-bit tracepoint number, a 32-bit size,
 * and blocks of registers, memory and variables, all in the target's byte order.
 */
#pragma once

#include "core/base/text.h"

/* GDB reads a frame's tracepoint as a signed 16-bit number, and 0 ends a file. */
#define MAX_TRACEPOINT_NUMBER INT16_MAX

struct frame_start {
	size_t offset;
	uint64_t pc;
	uint32_t tracepoint;
};

struct trace_frames {
	struct text bytes; /* set its arena */
	bool big_endian;
	size_t registers_size;
	ARRAY(struct frame_start) starts;
};

/* The blocks that are added go into the frame that was begun last. */
void trace_frames_begin(struct trace_frames *frames, uint32_t tracepoint, uint64_t pc);
void trace_frames_add_registers(struct trace_frames *frames, const uint8_t *registers);
/* `size` fits in 16 bits. */
void trace_frames_add_memory(struct trace_frames *frames, uint64_t address, const uint8_t *bytes,
			     size_t size);
void trace_frames_add_variable(struct trace_frames *frames, uint32_t number, uint64_t value);

struct frame_block {
	char kind; /* 'R', 'M' or 'V' */
	uint64_t key; /* the memory's address, or the variable's number */
	const uint8_t *bytes;
	size_t size;
};

/* Steps through a frame's blocks. Start `block` zeroed. */
bool trace_frame_next_block(const struct trace_frames *frames, size_t frame, struct frame_block *block);
/* How many of the bytes from `address` on the frame holds. */
size_t trace_frame_read_memory(const struct trace_frames *frames, size_t frame, uint64_t address,
			       uint8_t *buffer, size_t size);
/* The value that was collected last. */
bool trace_frame_read_variable(const struct trace_frames *frames, size_t frame, uint32_t number,
			       uint64_t *value);
