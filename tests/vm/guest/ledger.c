#include "ledger.h"

#include <stdio.h>

long ledger_total = 1000;
const char ledger_title[] = "read-only text of the library";
static unsigned ledger_postings;

long ledger_post(struct ledger_entry *target, const struct ledger_entry *entry)
{
	target->amount = entry->amount;
	/* A bad target must fault before the printed totals change. */
	__asm__ volatile("" ::: "memory");
	ledger_postings++;
	ledger_total += entry->amount;
	return ledger_total;
}

void ledger_describe(void)
{
	printf("address ledger_post %p\n", (void *)ledger_post);
	printf("address ledger_total %p\nvalue ledger_total %ld\n", (void *)&ledger_total, ledger_total);
	printf("address ledger_title %p\nvalue ledger_title %s\n", (const void *)ledger_title, ledger_title);
	printf("address ledger_postings %p\n", (void *)&ledger_postings);
	printf("value ledger_postings %u\n", ledger_postings);
}
