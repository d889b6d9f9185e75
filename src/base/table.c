#include "base/table.h"

#include "base/heap.h"

#include <stdbool.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 16
};

uint64_t tow__hash_bytes(const void *bytes, size_t count) {
    const char *next = bytes;
    uint64_t hash = count, word;
    for (; count >= sizeof word; count -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = ((hash << 27 | hash >> 37) ^ word) * 0x9e3779b97f4a7c15U;
    }
    word = 0;
    if (count > 0)
        memcpy(&word, next, count);
    return tow__hash(tow__hash(hash) ^ word) | UINT64_C(1) << 63;
}

static uint32_t first_position(const tow__table *table, uint64_t key) {
    return (uint32_t)tow__hash(key) & (table->capacity - 1);
}

/* The key's entry, or the vacant one where it would go. */
static tow__table_entry *probe(const tow__table *table, uint64_t key) {
    uint32_t position = first_position(table, key);
    while (table->entries[position].key != 0 && table->entries[position].key != key)
        position = (position + 1) & (table->capacity - 1);
    return &table->entries[position];
}

tow__table_entry *tow__table_find(const tow__table *table, uint64_t key) {
    tow__table_entry *entry = table->count > 0 ? probe(table, key) : NULL;
    return entry && entry->key != 0 ? entry : NULL;
}

static bool grow(tow__table *table) {
    tow__table grown = {NULL, table->capacity ? 4 * table->capacity : FIRST_CAPACITY, table->count};
    grown.entries = tow__heap_allocate_zero(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    uint32_t cursor = 0;
    for (const tow__table_entry *entry; (entry = tow__table_next(table, &cursor));)
        *probe(&grown, entry->key) = *entry;
    tow__heap_free(table->entries);
    *table = grown;
    return true;
}

tow__table_entry *tow__table_insert(tow__table *table, uint64_t key) {
    if (2 * table->count >= table->capacity && !tow__table_find(table, key) && !grow(table))
        return NULL;
    tow__table_entry *entry = probe(table, key);
    table->count += entry->key == 0;
    entry->key = key;
    return entry;
}

void tow__table_remove(tow__table *table, uint64_t key) {
    const tow__table_entry *entry = tow__table_find(table, key);
    if (!entry)
        return;
    /* A search stops at a vacant entry, so each later entry whose search would cross the gap moves into it.
     */
    uint32_t mask = table->capacity - 1, gap = (uint32_t)(entry - table->entries);
    for (uint32_t later = (gap + 1) & mask; table->entries[later].key != 0; later = (later + 1) & mask) {
        uint32_t searched = (later - first_position(table, table->entries[later].key)) & mask;
        if (searched >= ((later - gap) & mask)) {
            table->entries[gap] = table->entries[later];
            gap = later;
        }
    }
    table->entries[gap] = (tow__table_entry){0};
    table->count--;
}

tow__table_entry *tow__table_next(const tow__table *table, uint32_t *cursor) {
    while (*cursor < table->capacity) {
        tow__table_entry *entry = &table->entries[(*cursor)++];
        if (entry->key != 0)
            return entry;
    }
    return NULL;
}

void tow__table_clear(tow__table *table) {
    tow__heap_free(table->entries);
    *table = (tow__table){0};
}
