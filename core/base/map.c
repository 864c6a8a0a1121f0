#include "core/base/map.h"

static struct map_entry *probe(const struct map *map, uint64_t key)
{
	size_t index = (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15 >> 32);

	for (;; index++) {
		struct map_entry *entry = &map->entries[index & (map->capacity - 1)];

		if (!entry->used || entry->key == key)
			return entry;
	}
}

static void grow(struct arena *arena, struct map *map)
{
	struct map larger = { .count = map->count, .capacity = map->capacity ? 4 * map->capacity : 64 };

	larger.entries = NEW_ARRAY(arena, struct map_entry, larger.capacity);
	for (size_t i = 0; i < map->capacity; i++)
		if (map->entries[i].used)
			*probe(&larger, map->entries[i].key) = map->entries[i];
	*map = larger;
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
	struct map_entry *entry = map->capacity ? probe(map, key) : NULL;

	return entry && entry->used ? entry : NULL;
}

struct map_entry *map_insert(struct arena *arena, struct map *map, uint64_t key)
{
	if (map->count >= map->capacity / 4 * 3)
		grow(arena, map);

	struct map_entry *entry = probe(map, key);

	if (!entry->used) {
		*entry = (struct map_entry){ .key = key, .used = true };
		map->count++;
	}
	return entry;
}

bool map_add(struct arena *arena, struct map *map, uint64_t key)
{
	size_t before = map->count;

	map_insert(arena, map, key);
	return map->count > before;
}
