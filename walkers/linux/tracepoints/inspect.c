/* Looking at frames: `tfind`, what the selected frame holds, and the raw frames for `tsave`. */
#include "core/base/bytes.h"
#include "walkers/linux/tracepoints/server.h"

struct frame_search {
	bool by_tracepoint, outside;
	uint64_t first, last; /* both included */
};

static size_t next_match(const struct tracepoint_server *server, struct frame_search search)
{
	const struct trace_frames *frames = &server->experiment.frames;

	for (size_t i = server->frame == NO_FRAME ? 0 : server->frame + 1; i < frames->starts.count; i++) {
		uint64_t key = search.by_tracepoint ? frames->starts.items[i].tracepoint
						    : frames->starts.items[i].pc;

		if ((key >= search.first && key <= search.last) != search.outside)
			return i;
	}
	return NO_FRAME;
}

static struct frame_search take_search(struct query *q, struct gdb_packet *packet)
{
	struct frame_search search = { gdb_take(packet, ":tdp:") };

	if (search.by_tracepoint || gdb_take(packet, ":pc:")) {
		require_parsed(q, packet, gdb_take_number(packet, &search.first));
		search.last = search.first;
		return search;
	}
	search.outside = gdb_take(packet, ":outside:");
	require_parsed(q, packet,
		       (search.outside || gdb_take(packet, ":range:")) &&
			       gdb_take_number(packet, &search.first) && gdb_take(packet, ":") &&
			       gdb_take_number(packet, &search.last));
	return search;
}

/* If nothing matches, the selection stays. */
void answer_find_frame(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
		       struct text *reply)
{
	const struct trace_frames *frames = &server->experiment.frames;
	struct gdb_packet numbered = *packet;
	uint64_t frame = UINT32_MAX;

	if (gdb_take(&numbered, ":") && (gdb_take(&numbered, "-1") || gdb_take_number(&numbered, &frame))) {
		require_parsed(q, &numbered, true);
		if (frame == UINT32_MAX) {
			server->frame = NO_FRAME;
			return;
		}
	} else {
		frame = next_match(server, take_search(q, packet));
	}
	if (frame >= frames->starts.count) {
		text_add(reply, "F-1");
		return;
	}
	server->frame = frame;
	text_printf(reply, "F%zxT%" PRIx32, server->frame, frames->starts.items[frame].tracepoint);
}

void answer_buffer(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
		   struct text *reply)
{
	const struct text *bytes = &server->experiment.frames.bytes;
	uint64_t offset = 0, length = 0;

	require_parsed(q, packet,
		       gdb_take(packet, ":") && gdb_take_range(packet, &offset, &length) && length);
	if (offset >= bytes->length)
		text_add(reply, "l");
	else
		gdb_add_bytes(reply, bytes->data + offset,
			      MIN(MIN(length, bytes->length - offset), GDB_PACKET_SIZE / 2));
}

/* A frame that collected none still knows where it is. */
static struct registers frame_registers(struct query *q, const struct tracepoint_server *server)
{
	const struct trace_frames *frames = &server->experiment.frames;
	const struct gdb_layout *layout = gdb_layout(q);
	struct registers registers = { 0 };

	register_set(&registers, q->target->machine.arch->pc, frames->starts.items[server->frame].pc);
	for (struct frame_block block = { 0 }; trace_frame_next_block(frames, server->frame, &block);)
		FOR_EACH_IN(described, layout->registers)
			if (block.kind == 'R' && described->ours != GDB_NOT_OURS)
				register_set(&registers, (unsigned)described->ours,
					     decode(block.bytes + described->offset, described->size,
						    layout->big_endian));
	return registers;
}

void answer_frame_registers(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
			    struct text *reply)
{
	struct registers registers = frame_registers(q, server);

	require_parsed(q, packet, true);
	gdb_add_registers(reply, gdb_layout(q), &registers);
}

void answer_frame_register(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
			   struct text *reply)
{
	struct registers registers = frame_registers(q, server);
	uint64_t number = 0;

	require_parsed(q, packet,
		       gdb_take_number(packet, &number) && number < gdb_layout(q)->registers.count);
	gdb_add_register(reply, gdb_layout(q), &registers, number);
}

void answer_frame_memory(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
			 struct text *reply)
{
	uint8_t bytes[GDB_PACKET_SIZE / 2];
	uint64_t address = 0, size = 0;

	require_parsed(q, packet, gdb_take_range(packet, &address, &size) && size);
	size = trace_frame_read_memory(&server->experiment.frames, server->frame, address, bytes,
				       MIN(size, sizeof(bytes)));
	if (size)
		gdb_add_bytes(reply, bytes, size);
	else
		text_add(reply, GDB_UNREADABLE);
}

/* With this, GDB shows the rest of memory as unavailable. */
void answer_frame_contents(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
			   struct text *reply)
{
	struct text xml = { q->scratch };

	if (!gdb_take(packet, "::"))
		require_parsed(q, packet, false);
	if (server->frame == NO_FRAME)
		query_fail(q, "no trace frame is selected");
	text_add(&xml, "<traceframe-info>\n");
	for (struct frame_block block = { 0 };
	     trace_frame_next_block(&server->experiment.frames, server->frame, &block);) {
		if (block.kind == 'M')
			text_printf(&xml, "<memory start=\"0x%" PRIx64 "\" length=\"%zu\"/>\n", block.key,
				    block.size);
		else if (block.kind == 'V')
			text_printf(&xml, "<tvar id=\"%" PRIu64 "\"/>\n", block.key);
	}
	text_add(&xml, "</traceframe-info>\n");
	gdb_reply_part(reply, packet, xml.data, xml.length);
}
