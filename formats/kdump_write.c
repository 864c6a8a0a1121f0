/* Writes chosen pages as a kdump file that crash, drgn and makedumpfile can open too. */
#include <zstd.h>

#include "core/base/bytes.h"
#include "core/base/file.h"
#include "core/target.h"
#include "formats/kdump.h"
#include "formats/notes.h"

#define HEADER_VERSION 6
#define FILTER_EVERYTHING 31
#define ZSTD_LEVEL 9

struct output {
	struct query *q;
	FILE *stream;
	const struct kdump_contents *contents;
	const struct kdump_layout *layout;
	bool big_endian;
	uint64_t block_size, page_count, bitmap_size;
	ARRAY(uint8_t) notes;
	struct range vmcoreinfo; /* within the notes */
};

static void put(const struct output *out, uint8_t *bytes, size_t offset, size_t size, uint64_t number)
{
	encode(bytes + offset, size, out->big_endian, number);
}

static void append_padded(struct output *out, const void *data, size_t size)
{
	for (size_t i = 0; i < ROUND_UP(size, 4); i++)
		PUSH(out->q->lasting, &out->notes, i < size ? ((const uint8_t *)data)[i] : 0);
}

static struct range append_note(struct output *out, const struct note *note)
{
	uint8_t header[12];

	put(out, header, 0, 4, strlen(note->name) + 1);
	put(out, header, 4, 4, note->size);
	put(out, header, 8, 4, note->type);
	append_padded(out, header, sizeof(header));
	append_padded(out, note->name, strlen(note->name) + 1);

	struct range data = { out->notes.count, note->size };

	append_padded(out, note->data, note->size);
	return data;
}

static void gather_notes(struct output *out)
{
	const char *text = out->contents->vmcoreinfo;

	/* A live kernel's other notes describe the reading process, and device dumps can be huge. */
	FOR_EACH_IN(note, out->q->target->image->notes)
		if (!out->q->target->image->live && (equal(note->name, "CORE") || equal(note->name, "QEMU")))
			append_note(out, note);
	if (out->q->target->image->unstopped)
		append_note(out, &(struct note){ UNSTOPPED_NOTE });
	if (text)
		out->vmcoreinfo = append_note(
			out, &(struct note){ "VMCOREINFO", 0, (const uint8_t *)text, strlen(text) });
}

static void write_headers(struct output *out)
{
	const struct kdump_layout *layout = out->layout;
	size_t word = layout->word_size, sub_header_size = layout->page_count + 8;
	uint64_t notes_at = out->block_size + sub_header_size;
	uint64_t size = ROUND_UP(notes_at + out->notes.count, out->block_size);
	uint8_t *header = arena_alloc(out->q->lasting, size, 1), *sub_header = header + out->block_size;
	const uint64_t fields[] = { KDUMP_ZSTD,
				    out->block_size,
				    size / out->block_size - 1,
				    2 * out->bitmap_size / out->block_size,
				    MIN(out->page_count, UINT32_MAX),
				    0,
				    0,
				    0,
				    0,
				    out->contents->cpu_count };

	memcpy(header, KDUMP_SIGNATURE, sizeof(KDUMP_SIGNATURE) - 1);
	put(out, header, KDUMP_VERSION_AT, 4, HEADER_VERSION);
	for (size_t i = 0; i < COUNT_OF(out->contents->utsname); i++)
		strncpy((char *)header + KDUMP_UTSNAME_AT + i * UTSNAME_FIELD_SIZE, out->contents->utsname[i],
			UTSNAME_FIELD_SIZE - 1);
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		put(out, header, layout->status + 4 * i, 4, fields[i]);

	put(out, sub_header, 0, word, out->contents->phys_base);
	put(out, sub_header, word, 4, FILTER_EVERYTHING);
	put(out, sub_header, layout->vmcoreinfo_offset, 8,
	    out->vmcoreinfo.size ? notes_at + out->vmcoreinfo.start : 0);
	put(out, sub_header, layout->vmcoreinfo_size, word, out->vmcoreinfo.size);
	put(out, sub_header, layout->notes_offset, 8, notes_at);
	put(out, sub_header, layout->notes_size, word, out->notes.count);
	put(out, sub_header, layout->page_count, 8, out->page_count);
	if (out->notes.count)
		memcpy(header + notes_at, out->notes.items, out->notes.count);
	fwrite(header, size, 1, out->stream);
}

/* Every page counts as existing, so that one that was left out reads as excluded. */
static void write_bitmaps(struct output *out)
{
	uint8_t *block = arena_alloc(out->q->lasting, out->block_size, 1);
	uint64_t pages_in_block = 8 * out->block_size;
	size_t next = 0;

	for (uint64_t first = 0; first < 8 * out->bitmap_size; first += pages_in_block) {
		memset(block, 0, out->block_size);
		for (uint64_t bit = 0; bit < pages_in_block && first + bit < out->page_count; bit++)
			block[bit / 8] |= (uint8_t)(1 << bit % 8);
		fwrite(block, out->block_size, 1, out->stream);
	}
	for (uint64_t first = 0; first < 8 * out->bitmap_size; first += pages_in_block) {
		memset(block, 0, out->block_size);
		for (; next < out->contents->block_count; next++) {
			uint64_t bit = out->contents->blocks[next] / out->block_size - first;

			if (bit >= pages_in_block)
				break;
			block[bit / 8] |= (uint8_t)(1 << bit % 8);
		}
		fwrite(block, out->block_size, 1, out->stream);
	}
}

static void release_context(void *context)
{
	ZSTD_freeCCtx(context);
}

static void read_block(struct output *out, uint64_t address, uint8_t *page)
{
	struct fault fault = space_read(out->q->target->physical, address, page, out->block_size);

	/* An elided block is on the list only if it was read as zeros. */
	if (fault.kind == FAULT_ELIDED)
		memset(page, 0, out->block_size);
	else if (fault.kind)
		query_fail_with(out->q, fault_while(out->q, fault, "cannot read a page for the second time"));
}

static void write_pages(struct output *out)
{
	struct arena *arena = out->q->lasting;
	size_t count = out->contents->block_count;
	uint8_t *descriptors = arena_alloc(arena, count, KDUMP_DESCRIPTOR_SIZE);
	uint8_t *page = arena_alloc(arena, out->block_size, 1),
		*packed = arena_alloc(arena, out->block_size, 1);
	ZSTD_CCtx *context = ZSTD_createCCtx();
	off_t descriptors_at = ftello(out->stream);
	uint64_t offset = (uint64_t)descriptors_at + count * KDUMP_DESCRIPTOR_SIZE;

	if (!context)
		query_abort(out->q, "out of memory");
	arena_defer(arena, release_context, context);
	fseeko(out->stream, (off_t)offset, SEEK_SET);
	for (size_t i = 0; i < count; i++) {
		query_step(out->q);
		read_block(out, out->contents->blocks[i], page);

		size_t size = ZSTD_compressCCtx(context, packed, out->block_size - 1, page, out->block_size,
						ZSTD_LEVEL);
		bool shrank = !ZSTD_isError(size);

		size = shrank ? size : out->block_size;
		fwrite(shrank ? packed : page, size, 1, out->stream);
		put(out, descriptors, i * KDUMP_DESCRIPTOR_SIZE, 8, offset);
		put(out, descriptors, i * KDUMP_DESCRIPTOR_SIZE + 8, 4, size);
		put(out, descriptors, i * KDUMP_DESCRIPTOR_SIZE + 12, 4, shrank ? KDUMP_ZSTD : 0);
		offset += size;
	}
	fseeko(out->stream, descriptors_at, SEEK_SET);
	fwrite(descriptors, KDUMP_DESCRIPTOR_SIZE, count, out->stream);
	fseeko(out->stream, 0, SEEK_END);
}

static uint64_t end_of_memory(const struct image *image)
{
	struct range range = { 0 };

	for (uint64_t end = 0;; end = range.start + range.size)
		if (!image->physical.next_range(image->physical.context, end, &range))
			return end;
}

uint64_t kdump_write(struct query *q, const char *path, const struct kdump_contents *contents)
{
	const struct target *target = q->target;
	struct output_file *file = output_file_create(q, path);
	struct output out = {
		.q = q,
		.stream = file->stream,
		.contents = contents,
		.layout = target->machine.word_size == 8 ? &kdump_layout_64 : &kdump_layout_32,
		.big_endian = target->machine.big_endian,
		.block_size = target->image->block_size,
	};
	uint64_t end = end_of_memory(target->image);

	if (contents->block_count)
		end = MAX(end, contents->blocks[contents->block_count - 1] + out.block_size);
	out.page_count = ROUND_UP(end, out.block_size) / out.block_size;
	out.bitmap_size = ROUND_UP(ROUND_UP(out.page_count, 8) / 8, out.block_size);
	gather_notes(&out);
	write_headers(&out);
	write_bitmaps(&out);
	write_pages(&out);

	uint64_t size = (uint64_t)ftello(out.stream);

	output_file_commit(q, file);
	return size;
}
