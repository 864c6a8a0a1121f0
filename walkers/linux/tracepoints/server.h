/* Shared by the files that answer GDB's tracepoint packets. */
#pragma once

#include "walkers/linux/tracepoints/collector.h"

#define NO_FRAME SIZE_MAX

struct tracepoint_server {
	struct arena *arena; /* of the session */
	struct collector_settings settings;
	const char *user, *notes, *stop_notes;

	/* QTinit starts these afresh. */
	struct arena run_arena;
	struct experiment experiment;
	struct collector collector;
	size_t frame; /* the selected one */
	uint64_t start_time, stop_time; /* in microseconds since 1970, or 0 */

	size_t variables_sent, tracepoints_sent, uploads_sent;
	uint64_t next_poll; /* in microseconds on the monotonic clock */
};

/* Each has what follows its packet's name. To refuse, it fails the query. */
typedef void tracepoint_answer(struct query *q, struct tracepoint_server *server, struct gdb_packet *packet,
			       struct text *reply);

/* Fails the query unless the packet was `well_formed` and nothing is left of it. */
void require_parsed(struct query *q, const struct gdb_packet *packet, bool well_formed);

/* run.c */
tracepoint_answer answer_init, answer_tracepoint, answer_source, answer_variable, answer_read_only;
tracepoint_answer answer_disconnected, answer_buffer_setting, refuse_saving;
tracepoint_answer answer_start, answer_stop, answer_current_status, answer_value;
tracepoint_answer answer_first_variable, answer_next_variable, answer_first_upload, answer_next_upload;
void forget_run(struct query *q, struct tracepoint_server *server);
/* The extension's `idle`. */
void poll_records(struct query *q, void *state);

/* status.c */
tracepoint_answer answer_status, answer_tracepoint_status, answer_notes;
/* A sentence, with no full stop, on the hits that the frames and variables lack, or "". */
const char *describe_losses(struct arena *arena, const struct tracepoint_server *server);

/* inspect.c. All but the first two are for a selected frame. */
tracepoint_answer answer_find_frame, answer_buffer;
tracepoint_answer answer_frame_registers, answer_frame_register, answer_frame_memory, answer_frame_contents;
