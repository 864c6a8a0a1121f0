/* What the core knows of a processor: its registers and its page tables. */
#pragma once

#include "core/base/fault.h"

struct space;
struct machine;

#define MAX_REGISTERS 40
#define MAX_PAGING_LEVELS 5

/* Indexed as the architecture's `register_names` are. */
struct registers {
	uint64_t value[MAX_REGISTERS];
	uint64_t known; /* a bit for each */
};

static inline bool register_known(const struct registers *registers, unsigned number)
{
	return registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= (uint64_t)1 << number;
}

/* One set of page tables. */
struct paging {
	uint64_t root; /* physical */
	unsigned levels;
	uint64_t ignored_bits; /* set in entries but no part of an address, such as AMD's encryption bit */
};

struct translation {
	uint64_t physical, page_size;
	/* The entries that were read, also when the walk failed. */
	unsigned level_count;
	struct translation_level {
		const char *name;
		uint64_t address, entry;
	} levels[MAX_PAGING_LEVELS];
};

struct arch {
	const char *name;
	uint16_t elf_machine;
	const char *const *register_names;
	unsigned register_count;
	unsigned pc, sp; /* their numbers */

	enum fault_kind (*translate)(struct space *space, uint64_t address, struct translation *translation);
	/* Decodes `pr_reg` of an NT_PRSTATUS note. False if it is too short. */
	bool (*decode_registers)(const struct machine *machine, const uint8_t *bytes, size_t size,
				 struct registers *registers);
};

/* NULL for one that we do not know. */
const struct arch *arch_for_elf_machine(uint16_t elf_machine);
/* Fills in what a name as `uname -m` prints it implies. False for one that we do not know. */
bool machine_from_name(const char *name, struct machine *machine);

struct prstatus {
	int signal;
	int32_t pid;
	struct registers registers;
};

/* Decodes the data of an NT_PRSTATUS note. */
bool prstatus_decode(const struct machine *machine, const uint8_t *data, size_t size,
		     struct prstatus *status);
