#include "core/debuginfo/dropped.h"

#include <dwarf.h>

#include "core/base/bytes.h"
#include "core/base/elf_file.h"
#include "core/damage.h"

#define OPCODE_SIZE 3
#define LONGEST_PREAMBLE 24

bool is_dropped_function(Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	return dwarf_tag(die) == DW_TAG_subprogram && dwarf_ranges(die, 0, &base, &start, &end) > 0 &&
	       start == 0;
}

/* So many zeros in a row occur in a line program only as an address. The sequence moves far up. */
static void move_sequences(uint8_t *program, const uint8_t *end, size_t word, bool big_endian)
{
	const uint8_t at_zero[OPCODE_SIZE + sizeof(uint64_t)] = { 0, (uint8_t)(1 + word),
								  DW_LNE_set_address };

	while ((program = memmem(program, (size_t)(end - program), at_zero, OPCODE_SIZE + word)))
		program[OPCODE_SIZE + (big_endian ? 0 : word - 1)] = 0xff;
}

void hide_dropped_lines(struct query *q, Elf *elf)
{
	const Elf_Data *section = elf_file_contents(q, elf, elf_file_section(elf, ".debug_line"));
	bool big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
	size_t left = section && section->d_buf ? section->d_size : 0;

	for (uint8_t *table = left ? section->d_buf : NULL; left >= LONGEST_PREAMBLE;) {
		bool is_long = decode32(table, big_endian) == DWARF3_LENGTH_64_BIT;
		size_t width = is_long ? 8 : 4, version_at = is_long ? 12 : 4;
		size_t header_at =
			version_at + width + (decode16(table + version_at, big_endian) < 5 ? 2 : 4);
		uint64_t size = version_at + decode(table + version_at - width, width, big_endian);
		uint64_t program_at = header_at + decode(table + header_at - width, width, big_endian);

		if (size > left || program_at > size || program_at < header_at)
			return;
		move_sequences(table + program_at, table + size, gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT),
			       big_endian);
		table += size;
		left -= size;
	}
}

/* libdw ignores an entry whose length, which follows its address, is 0. */
void hide_dropped_frames(struct query *q, Elf *elf)
{
	Elf_Data *section = elf_file_contents(q, elf, elf_file_section(elf, ".debug_frame"));
	const unsigned char *identity = (const unsigned char *)elf_getident(elf, NULL);
	size_t word = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0; section && dwarf_next_cfi(identity, section, false, at, &at, &entry) == 0;)
		if (!dwarf_cfi_cie_p(&entry) && entry.fde.end - entry.fde.start >= (ptrdiff_t)(2 * word) &&
		    is_zero(entry.fde.start, word))
			memset((uint8_t *)entry.fde.start + word, 0, word);
}
