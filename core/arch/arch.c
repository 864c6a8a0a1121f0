#include "core/arch/arch.h"

#include "core/arch/x86_64.h"
#include "core/base/bytes.h"
#include "core/image.h"

static const struct {
	const char *name;
	struct machine machine;
} machines[] = {
	{ "x86_64", { &x86_64_arch, 8 } },
};

const struct arch *arch_for_elf_machine(uint16_t elf_machine)
{
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (machines[i].machine.arch->elf_machine == elf_machine)
			return machines[i].machine.arch;
	return NULL;
}

bool machine_from_name(const char *name, struct machine *machine)
{
	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		if (equal(machines[i].name, name)) {
			*machine = machines[i].machine;
			return true;
		}
	}
	return false;
}

bool prstatus_decode(const struct machine *machine, const uint8_t *data, size_t size, struct prstatus *status)
{
	/* Signal information, two signal masks, four ids and four times come before the registers. */
	size_t pid_offset = 16 + 2 * (size_t)machine->word_size;
	size_t registers_offset = pid_offset + 16 + 8 * (size_t)machine->word_size;

	*status = (struct prstatus){ 0 };
	if (size < registers_offset)
		return false;
	status->signal = decode16(data + 12, machine->big_endian);
	status->pid = (int32_t)decode32(data + pid_offset, machine->big_endian);
	return machine->arch->decode_registers(machine, data + registers_offset, size - registers_offset,
					       &status->registers);
}
