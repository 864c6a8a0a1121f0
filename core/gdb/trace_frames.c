#include "core/gdb/trace_frames.h"

#include "core/base/bytes.h"

#define NUMBER_SIZE 2
#define HEADER_SIZE 6

static void add_integer(struct trace_frames *frames, size_t size, uint64_t number)
{
	char bytes[8];

	encode(bytes, size, frames->big_endian, number);
	text_append(&frames->bytes, bytes, size);
}

void trace_frames_begin(struct trace_frames *frames, uint32_t tracepoint, uint64_t pc)
{
	PUSH(frames->bytes.arena, &frames->starts,
	     (struct frame_start){ frames->bytes.length, pc, tracepoint });
	add_integer(frames, NUMBER_SIZE, tracepoint);
	add_integer(frames, HEADER_SIZE - NUMBER_SIZE, 0);
}

static void end_block(struct trace_frames *frames)
{
	size_t start = frames->starts.items[frames->starts.count - 1].offset;

	encode(frames->bytes.data + start + NUMBER_SIZE, HEADER_SIZE - NUMBER_SIZE, frames->big_endian,
	       frames->bytes.length - start - HEADER_SIZE);
}

void trace_frames_add_registers(struct trace_frames *frames, const uint8_t *registers)
{
	text_add(&frames->bytes, "R");
	text_append(&frames->bytes, (const char *)registers, frames->registers_size);
	end_block(frames);
}

void trace_frames_add_memory(struct trace_frames *frames, uint64_t address, const uint8_t *bytes, size_t size)
{
	text_add(&frames->bytes, "M");
	add_integer(frames, 8, address);
	add_integer(frames, 2, size);
	text_append(&frames->bytes, (const char *)bytes, size);
	end_block(frames);
}

void trace_frames_add_variable(struct trace_frames *frames, uint32_t number, uint64_t value)
{
	text_add(&frames->bytes, "V");
	add_integer(frames, 4, number);
	add_integer(frames, 8, value);
	end_block(frames);
}

bool trace_frame_next_block(const struct trace_frames *frames, size_t frame, struct frame_block *block)
{
	const uint8_t *header = (const uint8_t *)frames->bytes.data + frames->starts.items[frame].offset;
	const uint8_t *next = block->bytes ? block->bytes + block->size : header + HEADER_SIZE;
	bool big_endian = frames->big_endian;

	if (next == header + HEADER_SIZE + decode32(header + NUMBER_SIZE, big_endian))
		return false;
	if (*next == 'R')
		*block = (struct frame_block){ 'R', 0, next + 1, frames->registers_size };
	else if (*next == 'M')
		*block = (struct frame_block){ 'M', decode64(next + 1, big_endian), next + 11,
					       decode16(next + 9, big_endian) };
	else
		*block = (struct frame_block){ 'V', decode32(next + 1, big_endian), next + 5, 8 };
	return true;
}

size_t trace_frame_read_memory(const struct trace_frames *frames, size_t frame, uint64_t address,
			       uint8_t *buffer, size_t size)
{
	struct frame_block block = { 0 };
	size_t done = 0;

	while (done < size && trace_frame_next_block(frames, frame, &block)) {
		uint64_t skip = address + done - block.key;

		if (block.kind != 'M' || skip >= block.size)
			continue;

		size_t part = MIN(size - done, block.size - skip);

		memcpy(buffer + done, block.bytes + skip, part);
		done += part;
		block = (struct frame_block){ 0 }; /* the rest may be in an earlier one */
	}
	return done;
}

bool trace_frame_read_variable(const struct trace_frames *frames, size_t frame, uint32_t number,
			       uint64_t *value)
{
	bool found = false;

	for (struct frame_block block = { 0 }; trace_frame_next_block(frames, frame, &block);) {
		if (block.kind == 'V' && block.key == number) {
			*value = decode64(block.bytes, frames->big_endian);
			found = true;
		}
	}
	return found;
}
