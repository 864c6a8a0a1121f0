/* A guest's init: runs /victim with each of its own arguments, and prints each core on the console. */
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each line is an offset and the bytes there. Of the zeros, only those at the end are printed. */
static void print_core(const char *name)
{
	static const unsigned char zeros[32];
	unsigned char piece[sizeof(zeros)];
	FILE *core = fopen("core", "r");
	size_t offset = 0;

	for (size_t size; core && (size = fread(piece, 1, sizeof(piece), core)) > 0; offset += size) {
		if (!memcmp(piece, zeros, size))
			continue;
		printf("core %s %zu ", name, offset);
		for (size_t i = 0; i < size; i++)
			printf("%02x", piece[i]);
		putchar('\n');
	}
	printf("core %s %zu 00\n", name, offset);
	if (core)
		fclose(core);
	unlink("core");
}

int main(int argc, char **argv)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	for (int i = 1; i < argc; i++) {
		if (fork() == 0)
			_exit(execl("/victim", "victim", argv[i], NULL));
		wait(NULL);
		print_core(argv[i]);
	}
	puts("all cores printed");
	fflush(stdout);
	return pause();
}
