/* The floor for a search of a kdump file: it decompresses every zstd page on every core, and does no more. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define PAGE 4096
#define SIZES_AT 432
#define ZSTD_FLAG 0x20

struct descriptor {
	uint64_t offset;
	uint32_t size, flags;
	uint64_t page_flags;
};

int main(int argc, char **argv)
{
	int file = argc == 2 ? open(argv[1], O_RDONLY) : -1, failures = 0;
	const char *dump = mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
	uint32_t blocks[2]; /* of the sub-header, and of the two bitmaps */
	size_t count = 0;

	if (dump == MAP_FAILED) {
		fputs("usage: decompress KDUMP, with a 64-bit dump of this machine's byte order\n", stderr);
		return EXIT_FAILURE;
	}
	memcpy(blocks, dump + SIZES_AT, sizeof(blocks));

	const char *end = dump + (1 + (size_t)blocks[0] + blocks[1]) * PAGE;
	const struct descriptor *pages = (const struct descriptor *)end;

	for (const char *byte = end - (size_t)blocks[1] * PAGE / 2; byte < end; byte++)
		count += (size_t)__builtin_popcount((unsigned char)*byte);
#pragma omp parallel reduction(+ : failures)
	{
		ZSTD_DCtx *context = ZSTD_createDCtx();
		char page[PAGE];

#pragma omp for schedule(dynamic, 32)
		for (size_t i = 0; i < count; i++)
			failures += pages[i].flags & ZSTD_FLAG &&
				    ZSTD_decompressDCtx(context, page, PAGE, dump + pages[i].offset,
							pages[i].size) != PAGE;
	}
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
