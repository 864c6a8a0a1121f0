/*
 * Describes itself, then dies of a bad pointer in its library, on a thread that is not the first.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ledger.h"

#define NOINLINE __attribute__((noinline))

enum {
	THREADS = 3,
	THREAD_STACK_BYTES = 256 << 10,
	BAD_ADDRESS = 0x1230,
};

enum mood {
	CALM,
	BUSY = 5,
	DOOMED = -2
};

struct settings {
	int version;
	enum mood mood;
	unsigned verbose : 1;
	int offset : 7;
	double ratio;
	char label[16];
	unsigned short ports[3];
};

struct settings settings = { 3, BUSY, 1, -9, 0.25, "lab settings", { 22, 80, 443 } };
struct ledger_entry *entries;
const char banner[] = "read-only text of the program";
static unsigned long long counter;
static pthread_barrier_t started;

static void announce(const char *name)
{
	prctl(PR_SET_NAME, name);
	printf("thread %s %d\n", name, gettid());
	pthread_barrier_wait(&started);
}

static NOINLINE void *idle(void *name)
{
	announce(name);
	pause();
	return NULL;
}

static void print_maps(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[256];

	if (!maps)
		exit(1);
	while (fgets(line, sizeof(line), maps))
		printf("map %s", line);
	fclose(maps);
}

static NOINLINE long settle(struct ledger_entry *target)
{
	return ledger_post(target, entries) + 1;
}

static NOINLINE void *work(void *target)
{
	announce("worker");
	/* Lets the other threads fall asleep. */
	usleep(300000);
	printf("signal %d\n", SIGSEGV);
	printf("fault_address %p\n", (void *)&((struct ledger_entry *)target)->amount);
	printf("stack worker ledger_post settle work\n");
	print_maps();
	fflush(stdout);
	counter += (unsigned long long)settle(target);
	return NULL;
}

static void add_entry(const char *name, long amount)
{
	struct ledger_entry *entry = malloc(sizeof(*entry));

	if (!entry)
		exit(1);
	*entry = (struct ledger_entry){ name, amount, entries };
	entries = entry;
	printf("entry %s %ld %p\n", name, amount, (void *)entry);
}

static void describe(void)
{
	printf("pid %d\n", getpid());
	printf("address settle %p\n", (void *)settle);
	printf("address settings %p\n", (void *)&settings);
	printf("value settings.version %d\nvalue settings.mood %d\n", settings.version, settings.mood);
	printf("value settings.offset %d\nvalue settings.ratio %g\n", settings.offset, settings.ratio);
	printf("value settings.label %s\nvalue settings.ports[2] %u\n", settings.label, settings.ports[2]);
	printf("address counter %p\nvalue counter %llu\n", (void *)&counter, counter);
	printf("address banner %p\nvalue banner %s\n", (const void *)banner, banner);
	printf("address entries %p\n", (void *)&entries);
	ledger_describe();
}

int main(void)
{
	pthread_attr_t attributes;
	pthread_t idler, worker;

	counter = 0x1122334455667788;
	settings.mood = DOOMED;
	add_entry("rent", -700);
	add_entry("wages", 2500);
	describe();
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	pthread_barrier_init(&started, NULL, THREADS);
	pthread_create(&idler, &attributes, idle, "idler");
	pthread_create(&worker, &attributes, work, (void *)BAD_ADDRESS);
	announce("crasher");
	pthread_join(worker, NULL);
	return 0;
}
