/* The hash table and the list, each against a plain array under random changes. */
#include "base/heap.h"
#include "base/list.h"
#include "base/table.h"
#include "support/check.h"
#include "support/random.h"

enum {
    KEYS = 300,
    STEPS = 20000,
};

static void check_table(const tow__table *table, const uint64_t *model) {
    uint32_t present = 0, visited = 0, cursor = 0;
    for (uint64_t key = 1; key <= KEYS; key++) {
        const tow__table_entry *entry = tow__table_find(table, key);
        CHECK_EQUAL(entry ? entry->number : 0, model[key]);
        present += model[key] != 0;
    }
    while (tow__table_next(table, &cursor))
        visited++;
    CHECK_EQUAL(visited, present);
    CHECK_EQUAL(table->count, present);
}

static void table_matches_an_array(void) {
    test_random random = {1};
    tow__table table = {0};
    uint64_t model[KEYS + 1] = {0};
    for (uint64_t step = 1; step <= STEPS; step++) {
        uint64_t key = (uint64_t)random_between(&random, 1, KEYS);
        if (random_one_in(&random, 3)) {
            tow__table_remove(&table, key);
            model[key] = 0;
        } else {
            tow__table_entry *entry = tow__table_insert(&table, key);
            CHECK(entry && entry->number == model[key]);
            entry->number = model[key] = step;
        }
        if (step % 50 == 0)
            check_table(&table, model);
    }
    tow__table_clear(&table);
    CHECK(!tow__table_find(&table, 1));
}

static void table_survives_lack_of_memory(void) {
    tow__table table = {0};
    uint64_t model[KEYS + 1] = {0}, key = 1;
    tow__heap_fail_at(2);
    for (tow__table_entry *entry; (entry = tow__table_insert(&table, key)); key++)
        entry->number = model[key] = key;
    CHECK(key > 1);
    check_table(&table, model);
    tow__table_clear(&table);
}

static void every_byte_changes_the_hash(void) {
    unsigned char bytes[21] = {0};
    uint64_t plain = tow__hash_bytes(bytes, sizeof bytes);
    CHECK(plain != tow__hash_bytes(bytes, sizeof bytes - 1) && tow__hash_bytes(bytes, 0) != 0);
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = 0x80;
        CHECK(tow__hash_bytes(bytes, sizeof bytes) != plain);
        bytes[i] = 0;
    }
}

typedef struct item {
    bool is_listed;
    tow__link link;
} item;

static void check_list(const tow__list *list, item *const *model, size_t count) {
    size_t position = 0;
    TOW__EACH(one, list, item, link) {
        CHECK(position < count && one == model[position]);
        CHECK(TOW__ITEM(one->link.previous, item, link) == (position > 0 ? model[position - 1] : NULL));
        position++;
    }
    CHECK(position == count && list->count == count);
    CHECK(TOW__ITEM(list->last, item, link) == (count > 0 ? model[count - 1] : NULL));
}

static void list_matches_an_array(void) {
    test_random random = {2};
    item items[8] = {0}, *model[8] = {0};
    tow__list list = {0};
    size_t count = 0;
    for (int step = 0; step < STEPS; step++) {
        item *one = &items[random_between(&random, 0, 7)];
        size_t position = 0;
        if (one->is_listed) {
            while (model[position] != one)
                position++;
            if (position == 0 && random_one_in(&random, 2))
                CHECK(tow__list_pop(&list) == &one->link);
            else
                tow__list_remove(&list, &one->link);
            for (count--; position < count; position++)
                model[position] = model[position + 1];
        } else {
            position = (size_t)random_between(&random, 0, (int64_t)count);
            tow__list_insert(&list, position > 0 ? &model[position - 1]->link : NULL, &one->link);
            for (size_t i = count++; i > position; i--)
                model[i] = model[i - 1];
            model[position] = one;
        }
        one->is_listed = !one->is_listed;
        check_list(&list, model, count);
    }
}

int main(void) {
    table_matches_an_array();
    table_survives_lack_of_memory();
    every_byte_changes_the_hash();
    list_matches_an_array();
    return 0;
}
