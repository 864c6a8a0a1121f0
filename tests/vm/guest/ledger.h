/* The shared library of the crashing program. */
#ifndef LEDGER_H
#define LEDGER_H

struct ledger_entry {
	const char *name;
	long amount;
	struct ledger_entry *next;
};

/* Copies the amount to the target and adds it to the total. */
long ledger_post(struct ledger_entry *target, const struct ledger_entry *entry);
void ledger_describe(void);

#endif
