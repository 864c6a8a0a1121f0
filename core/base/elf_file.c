#include "core/base/elf_file.h"

#include "core/base/file.h"
#include "core/target.h"

static void release_elf(void *elf)
{
	elf_end(elf);
}

Elf *elf_file_adopt(struct query *q, int descriptor)
{
	elf_version(EV_CURRENT);

	/* Not mapped, so that a file that shrinks gives an error and not SIGBUS. */
	Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);

	arena_defer(&q->target->arena, release_elf, elf);
	return elf && elf_kind(elf) == ELF_K_ELF ? elf : NULL;
}

Elf *elf_file_open(struct query *q, const char *path)
{
	return elf_file_adopt(q, file_open_input(q, path));
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
	size_t names;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found =
			gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

		if (found && equal(found, name) && header.sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}
