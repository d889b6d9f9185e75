/* The library's one hash table, from 64-bit keys to a number or a pointer. It uses open addressing, and has
 * no lock of its own. For a longer key, use its tow__hash_bytes() and compare the rest yourself. */
#ifndef TOW_BASE_TABLE_H
#define TOW_BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* The address of an entry is valid until the next insertion or removal. */
typedef struct tow__table_entry {
    uint64_t key; /* never 0, which marks a vacant entry */
    union {
        uint64_t number;
        void *pointer;
    };
} tow__table_entry;

/* All zero is empty. */
typedef struct tow__table {
    tow__table_entry *entries;
    uint32_t capacity; /* 0 or a power of two; at most half of it is in use */
    uint32_t count;
} tow__table;

/* Spreads the bits of an address or an id. */
static inline uint64_t tow__hash(uint64_t value) {
    value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9U;
    return value ^ (value >> 32);
}

/* A key for these bytes, which is never 0. */
uint64_t tow__hash_bytes(const void *bytes, size_t count);

/* Null if the key is absent. */
tow__table_entry *tow__table_find(const tow__table *table, uint64_t key);

/* The key's entry, which is added with a value of zero if it was absent. Null for lack of memory, with the
 * error message set. */
tow__table_entry *tow__table_insert(tow__table *table, uint64_t key);

/* Does nothing if the key is absent. */
void tow__table_remove(tow__table *table, uint64_t key);

/* Steps through the entries in no particular order: start `*cursor` at 0. Null after the last. Do not insert
 * or remove on the way. */
tow__table_entry *tow__table_next(const tow__table *table, uint32_t *cursor);

/* Frees the table's own memory and leaves it empty. */
void tow__table_clear(tow__table *table);

#endif
