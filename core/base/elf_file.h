/* ELF files that a user names, through libelf. */
#pragma once

#include <gelf.h>

#include "core/query.h"

/* NULL if the file is not ELF. It stays open as long as the target. */
Elf *elf_file_open(struct query *q, const char *path);
/* The same for a file that is open already. */
Elf *elf_file_adopt(struct query *q, int descriptor);
/* NULL if there is none of that name. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
