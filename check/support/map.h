/* A hash table from numbers to pointers that are not null. Zero is an empty map. */
#ifndef CHECK_SUPPORT_MAP_H
#define CHECK_SUPPORT_MAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct map_entry {
    uint64_t key;
    void *value; /* null in a free entry */
} map_entry;

typedef struct number_map {
    map_entry *entries;
    size_t room, count;
} number_map;

void *map_get(const number_map *map, uint64_t key);

/* Both return the value that the key had, or null. */
void *map_put(number_map *map, uint64_t key, void *value);
void *map_take(number_map *map, uint64_t key);

/* Empties the map. `release`, if not null, is called on each value. */
void map_clear(number_map *map, void (*release)(void *));

uint64_t hash_word(uint64_t value);
uint64_t hash_bytes(const void *bytes, size_t count);

#endif
