/* Ends in the way that its first argument names, or waits to be looked at. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define BAD_ADDRESS 0x1230

/* Each function counts after its call, so that no call becomes a jump. */
volatile unsigned long calls;
int *volatile bad_pointer = (int *)BAD_ADDRESS;
void (*volatile missing_hook)(void);
const char motto[4096] __attribute__((aligned(4096))) = "text that no core holds";
int setting = 1;

static inline __attribute__((always_inline)) void store(int number)
{
	*bad_pointer = number;
}

static NOINLINE void write_badly(void)
{
	store(1);
	calls++;
}

static NOINLINE void call_null(void)
{
	missing_hook();
	calls++;
}

static NOINLINE void give_up(void)
{
	if (setting)
		abort();
}

static void on_signal(int number)
{
	call_null();
	calls++;
}

static void on_signal_with_details(int number, siginfo_t *details, void *context)
{
	give_up();
	calls++;
}

static NOINLINE void fail_in_handler(void)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	calls++;
}

static NOINLINE void fail_on_other_stack(void)
{
	static char room[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_sigaction = on_signal_with_details,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK },
		  NULL);
	write_badly();
	calls++;
}

static NOINLINE void fail_in_large_frame(void)
{
	volatile char fixed[100000], *varying = __builtin_alloca(calls + 100);

	fixed[calls] = varying[0] = 1;
	write_badly();
	calls += fixed[0] + varying[0];
}

static NOINLINE void fail_in_vdso(void)
{
	clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)bad_pointer);
	calls++;
}

static NOINLINE void smash(void)
{
	char room[16];
	volatile char *volatile place = room;

	for (calls = 0; calls < 200; calls++)
		place[calls] = 'A';
}

static NOINLINE void recurse(void)
{
	if (setting)
		recurse();
	calls++;
}

static NOINLINE void *spin(void *unused)
{
	prctl(PR_SET_NAME, "spin) ner");
	while (setting)
		calls++;
	return NULL;
}

static NOINLINE void wait_for_input(void)
{
	char byte;

	printf("ready\n");
	fflush(stdout);
	while (read(STDIN_FILENO, &byte, 1) == 1)
		dprintf(STDOUT_FILENO, "%d\n", ++setting);
}

static NOINLINE void wait_with_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin, NULL);
	while (!calls)
		usleep(1000);
	wait_for_input();
	calls++;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "write", write_badly },
		{ "null-call", call_null },
		{ "abort", give_up },
		{ "handler", fail_in_handler },
		{ "altstack", fail_on_other_stack },
		{ "large-frame", fail_in_large_frame },
		{ "vdso", fail_in_vdso },
		{ "overflow", recurse },
		{ "smash", smash },
		{ "wait", wait_for_input },
		{ "threads", wait_with_thread },
	};

	setting = 42;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(ways[0]); i++)
		if (!strcmp(argv[1], ways[i].name))
			ways[i].run();
	return 0;
}
