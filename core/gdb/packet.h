/* The text of GDB's remote protocol: taking a packet apart, and building a reply. */
#pragma once

#include "core/base/text.h"

/* The most data that a packet holds, in either direction. */
#define GDB_PACKET_SIZE 0x4000

/* The numbers are errno's, by custom. GDB shows them but tells none apart. */
#define GDB_REFUSED "E01"
#define GDB_NO_SUCH_THREAD "E03"
#define GDB_UNREADABLE "E0e"
#define GDB_MALFORMED "E16"

/* What is left of a packet's data. A NUL follows `end`, and binary data may hold others. */
struct gdb_packet {
	const char *at, *end;
};

static inline bool gdb_at_end(const struct gdb_packet *packet)
{
	return packet->at == packet->end;
}

/* Each of these moves past what it takes. One that gives false has not moved. */

bool gdb_take(struct gdb_packet *packet, const char *text);
/* The same, unless a letter follows: "qTP" is not the name of "qTProbe". */
bool gdb_take_name(struct gdb_packet *packet, const char *name);
/* A hexadecimal number that fits in 64 bits. */
bool gdb_take_number(struct gdb_packet *packet, uint64_t *number);
/* "START,LENGTH" */
bool gdb_take_range(struct gdb_packet *packet, uint64_t *start, uint64_t *length);
/* Exactly `size` bytes, of two digits each. */
bool gdb_take_bytes(struct gdb_packet *packet, void *bytes, size_t size);
/* As many such bytes as there are, as a string. It stops before a NUL. */
const char *gdb_take_string(struct gdb_packet *packet, struct arena *arena);

/* A reply is plain data: the session escapes and frames it. */

void gdb_add_bytes(struct text *reply, const void *bytes, size_t size);
/* Text from a target, made safe for an XML attribute or element and for a terminal. */
void gdb_add_xml(struct text *document, const char *text);
/* Answers a qXfer read with a part of `document`. What is left of the packet is "OFFSET,LENGTH". */
void gdb_reply_part(struct text *reply, struct gdb_packet *packet, const void *document, size_t size);
