#include "formats/program_headers.h"

#include "core/base/bytes.h"

#define MAX_SEGMENTS (4 * MIB)

#define SIZE_OF(headers, type) ((headers)->is_64_bit ? sizeof(Elf64_##type) : sizeof(Elf32_##type))
#define MEMBER_OF(bytes, type, member, big_endian) \
	decode((bytes) + offsetof(type, member), sizeof(((type *)0)->member), big_endian)
#define MEMBER(headers, bytes, type, member)                                                  \
	((headers)->is_64_bit ? MEMBER_OF(bytes, Elf64_##type, member, (headers)->big_endian) \
			      : MEMBER_OF(bytes, Elf32_##type, member, (headers)->big_endian))

GElf_Phdr program_header(const struct program_headers *headers, size_t index)
{
	const uint8_t *bytes = headers->bytes + index * SIZE_OF(headers, Phdr);

	return (GElf_Phdr){
		.p_type = (GElf_Word)MEMBER(headers, bytes, Phdr, p_type),
		.p_flags = (GElf_Word)MEMBER(headers, bytes, Phdr, p_flags),
		.p_offset = MEMBER(headers, bytes, Phdr, p_offset),
		.p_vaddr = MEMBER(headers, bytes, Phdr, p_vaddr),
		.p_paddr = MEMBER(headers, bytes, Phdr, p_paddr),
		.p_filesz = MEMBER(headers, bytes, Phdr, p_filesz),
		.p_memsz = MEMBER(headers, bytes, Phdr, p_memsz),
	};
}

/* The table ends where the section header or the first segment begins. */
static uint64_t count_by_room(const struct program_headers *headers, const struct source *source,
			      const GElf_Ehdr *file)
{
	uint8_t first[sizeof(Elf64_Phdr)];

	if (source_read(source, file->e_phoff, first, sizeof(first)))
		return 0;

	uint64_t end = MEMBER(headers, first, Phdr, p_offset);

	if (file->e_shoff > file->e_phoff)
		end = MIN(end, file->e_shoff);
	return end > file->e_phoff ? (end - file->e_phoff) / SIZE_OF(headers, Phdr) : 0;
}

/* A count too large for the file's header is in a section header, which the kernel writes last of all. */
static uint64_t count_headers(const struct program_headers *headers, const struct source *source,
			      const GElf_Ehdr *file)
{
	uint8_t section[sizeof(Elf64_Shdr)];

	if (file->e_phnum != PN_XNUM || !file->e_shoff)
		return file->e_phnum;

	uint64_t count = source_read(source, file->e_shoff, section, SIZE_OF(headers, Shdr))
				 ? 0
				 : MEMBER(headers, section, Shdr, sh_info);

	return count ? count : count_by_room(headers, source, file);
}

struct program_headers program_headers_read(struct query *q, const struct source *source,
					    const GElf_Ehdr *file)
{
	struct program_headers headers = { .is_64_bit = file->e_ident[EI_CLASS] == ELFCLASS64,
					   .big_endian = file->e_ident[EI_DATA] == ELFDATA2MSB };
	uint64_t count = count_headers(&headers, source, file);

	if (count > MAX_SEGMENTS)
		query_fail(q, "%s claims %" PRIu64 " segments, and the limit is %zu: its header is damaged",
			   source->path, count, (size_t)MAX_SEGMENTS);
	headers.count = count;
	if (count && file->e_phoff)
		headers.bytes = source_read_copy(q, source, file->e_phoff, count * SIZE_OF(&headers, Phdr));
	if (!headers.bytes)
		query_fail(q, "%s is an ELF core whose headers are cut short or damaged: nothing can be read",
			   source->path);
	return headers;
}
