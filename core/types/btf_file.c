#include "core/base/elf_file.h"
#include "core/base/file.h"
#include "core/types/btf.h"

static const uint8_t *read_blob(struct query *q, const char *path, size_t *size)
{
	Elf *elf = elf_file_open(q, path);

	if (!elf)
		return (const uint8_t *)file_read_whole(q, path, MAX_BTF_SIZE, size);

	Elf_Data *data = elf_getdata(elf_file_section(elf, ".BTF"), NULL);

	if (!data || !data->d_buf)
		query_fail(q, "%s has no .BTF section: if it has DWARF, pass it with --elf instead", path);
	*size = data->d_size;
	return data->d_buf;
}

struct type_source *btf_open_file(struct query *q, const char *path)
{
	struct type_source *source;
	size_t size;
	const uint8_t *blob = read_blob(q, path, &size);

	if (size < BTF_HEADER_SIZE || !btf_size_from_header(blob))
		query_fail(q, "%s is neither BTF nor ELF: give --btf a copy of /sys/kernel/btf/vmlinux",
			   path);

	struct fault fault = btf_open(q, blob, size, NULL, &source);

	if (fault.kind)
		query_fail_with(q, fault_while(q, fault, path));
	return source;
}
