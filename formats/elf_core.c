/* ELF core files: /proc/vmcore and its copies, makedumpfile -E, and hypervisors' dumps. */
#include "core/base/elf_file.h"
#include "core/target.h"
#include "formats/formats.h"
#include "formats/notes.h"
#include "formats/process_core.h"
#include "formats/segments.h"

#define MAX_SEGMENTS (4 * MIB)
#define MAX_HEADERS_SIZE (MAX_SEGMENTS * sizeof(Elf64_Phdr))

struct elf_core {
	struct image image;
	struct segments physical;
	bool unfinished; /* some program headers were never written */
};

static void release_elf(void *elf)
{
	elf_end(elf);
}

static Elf *open_start(struct query *q, const struct source *source, uint64_t size)
{
	const uint8_t *start = source_read_copy(q, source, 0, size = MIN(size, source->size));

	elf_version(EV_CURRENT);

	Elf *elf = start ? elf_memory((char *)start, size) : NULL;

	arena_defer(&q->target->arena, release_elf, elf);
	return elf;
}

/* A flattened file has no descriptor for libelf, so it gets the headers in memory. */
static Elf *open_headers(struct query *q, const struct source *source)
{
	GElf_Ehdr header;

	if (source->descriptor >= 0)
		return elf_file_adopt(q, source->descriptor);

	Elf *elf = open_start(q, source, sizeof(Elf64_Ehdr));

	if (!elf || !gelf_getehdr(elf, &header))
		return NULL;

	/* A count too large for the header is in a section header, before the others or after them. */
	uint64_t size = header.e_phnum < PN_XNUM ? header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr)
			: header.e_shoff > header.e_phoff ? header.e_shoff + sizeof(Elf64_Shdr)
							  : MAX_HEADERS_SIZE;

	return open_start(q, source, MIN(size, MAX_HEADERS_SIZE)) ?: elf;
}

static struct machine machine_of(struct query *q, const struct source *source, const GElf_Ehdr *header,
				 bool is_firmware)
{
	const struct arch *for_firmware = firmware_arch_for_elf_machine(header->e_machine);
	struct machine machine = {
		.arch = is_firmware ? for_firmware : arch_for_elf_machine(header->e_machine),
		.word_size = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
		.big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB,
	};

	if (!machine.arch)
		query_fail(q, "%s is a core of an unsupported machine (ELF machine %u)%s", source->path,
			   header->e_machine,
			   for_firmware ? ". If it ran Zephyr, give --elf zephyr.elf" : "");
	return machine;
}

static void read_program_headers(struct query *q, struct elf_core *core, Elf *elf)
{
	const struct source *source = core->physical.source;
	/* /proc/kcore gives it to what is not RAM, such as the vmalloc area. */
	uint64_t no_address = low_bits(8 * core->image.machine.word_size);
	size_t count = 0;
	GElf_Phdr header;

	if (elf_getphdrnum(elf, &count) != 0 || !count || count > MAX_SEGMENTS ||
	    !gelf_getphdr(elf, 0, &header))
		query_fail(q, "%s is an ELF core whose headers are cut short or damaged: nothing can be read",
			   source->path);
	for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++) {
		core->unfinished |= header.p_type == PT_NULL;
		if (header.p_type == PT_NOTE)
			notes_read(q, source, (struct range){ header.p_offset, header.p_filesz },
				   &core->image);
		if (header.p_type == PT_LOAD && header.p_paddr != no_address)
			PUSH(&q->target->arena, &core->physical.list,
			     { header.p_paddr, header.p_memsz, header.p_offset, header.p_filesz });
	}
}

static struct image_census take_census(struct query *q, struct image *image)
{
	const struct elf_core *core = OUTER(image, struct elf_core, image);
	struct image_census census = segments_census(&core->physical);

	if (core->unfinished && !census.damage)
		census.damage = "the capture ended before it had written all its program headers";
	return census;
}

/*
 * With paging, QEMU writes all of RAM but lists only what is mapped. It cuts a mapping's `p_filesz` where one
 * block of RAM ends, even if the next follows directly. What is left over is devices, not zeros.
 */
static void mend_qemu_segments(struct segments *segments)
{
	segments_bridge_gaps(segments);
	segments->unstored = FAULT_MISSING;
}

static struct image *open_core(struct query *q, const struct source *source, bool is_firmware)
{
	GElf_Ehdr header;

	if (!source_starts_with(source, ELFMAG, SELFMAG))
		return NULL;

	Elf *elf = open_headers(q, source);

	if (!elf || !gelf_getehdr(elf, &header))
		query_fail(q, "%s is an ELF file whose header is cut short or damaged", source->path);
	if (header.e_type != ET_CORE)
		query_fail(
			q,
			"%s is an ELF program or library, not a dump: name the vmcore. No vmlinux is needed",
			source->path);
	/* Xen keeps a domain's memory in sections. */
	if (!header.e_phnum && header.e_shnum)
		return NULL;

	struct elf_core *core = NEW(&q->target->arena, struct elf_core);

	core->physical = (struct segments){ source, FAULT_ELIDED, FAULT_MISSING };
	core->image = (struct image){
		.format = source->descriptor < 0 ? "flattened elf" : "elf",
		.machine = machine_of(q, source, &header, is_firmware),
		.block_size = 4096,
		.dump_level = -1,
		.census = take_census,
	};
	read_program_headers(q, core, elf);

	struct image *process = is_firmware ? NULL : process_core_open(q, source, elf, &core->image);

	if (process)
		return process;
	if (core->image.from_hypervisor)
		mend_qemu_segments(&core->physical);
	if (core->unfinished)
		core->physical.outside = FAULT_TRUNCATED;
	core->image.physical = segments_memory(&core->physical);
	return &core->image;
}

struct image *elf_core_open(struct query *q, const struct source *source)
{
	return open_core(q, source, false);
}

struct image *firmware_core_open(struct query *q, const struct source *source)
{
	return open_core(q, source, true);
}
