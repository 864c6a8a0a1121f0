/* A hash table from 64-bit keys to a number or a pointer. Start it zeroed. */
#pragma once

#include "core/base/arena.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t number;
		void *pointer;
	};
	bool used;
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

/* NULL if the key is not there. */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* The key's entry, zeroed if it is new. It moves at the next insertion. */
struct map_entry *map_insert(struct arena *arena, struct map *map, uint64_t key);
/* Uses the map as a set: false if the key was there already. */
bool map_add(struct arena *arena, struct map *map, uint64_t key);
