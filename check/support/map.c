#include "check/support/map.h"

#include "check/support/heap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15u;
    return value ^ value >> 29;
}

uint64_t hash_word(uint64_t value) {
    return mix(mix(value));
}

static size_t home(const number_map *map, uint64_t key) {
    return hash_word(key) & (map->room - 1);
}

static map_entry *find(const number_map *map, uint64_t key) {
    size_t at = home(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->room - 1);
    return &map->entries[at];
}

void *map_get(const number_map *map, uint64_t key) {
    return map->count ? find(map, key)->value : NULL;
}

static void grow(number_map *map) {
    number_map old = *map;
    map->room = old.room ? 2 * old.room : 16;
    map->entries = heap_zeroed(map->room * sizeof *map->entries);
    for (size_t i = 0; i < old.room; i++)
        if (old.entries[i].value)
            *find(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void *map_put(number_map *map, uint64_t key, void *value) {
    if (2 * map->count >= map->room)
        grow(map);
    map_entry *entry = find(map, key);
    void *old = entry->value;
    map->count += !old;
    *entry = (map_entry){key, value};
    return old;
}

void *map_take(number_map *map, uint64_t key) {
    map_entry *entry = map->count ? find(map, key) : NULL;
    if (!entry || !entry->value)
        return NULL;
    void *value = entry->value;
    size_t mask = map->room - 1, hole = (size_t)(entry - map->entries);
    /* Pulls back each entry that the hole would cut off from its home. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask)
        if (((at - home(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    map->entries[hole].value = NULL;
    map->count--;
    return value;
}

void map_clear(number_map *map, void (*release)(void *)) {
    for (size_t i = 0; release && i < map->room; i++)
        if (map->entries[i].value)
            release(map->entries[i].value);
    free(map->entries);
    *map = (number_map){0};
}

uint64_t hash_bytes(const void *bytes, size_t count) {
    uint64_t hash = count, word;
    const char *at = bytes;
    /* Stacks and kernels' names are long, and four chains of multiplications run side by side. */
    uint64_t chains[4] = {1, 2, 3, 4}, words[4];
    bool is_long = count >= 2 * sizeof words;
    for (; is_long && count >= sizeof words; count -= sizeof words, at += sizeof words) {
        memcpy(words, at, sizeof words);
        for (int i = 0; i < 4; i++)
            chains[i] = mix(chains[i] + words[i]);
    }
    for (int i = 0; is_long && i < 4; i++)
        hash = mix(hash + chains[i]);
    for (; count >= sizeof word; count -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash + word);
    }
    word = 0;
    if (count)
        memcpy(&word, at, count);
    return mix(mix(hash + word));
}
