#include "recent.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    LARGEST_BYTES = 1 << 20
};

typedef struct entry {
    tow_buffer *buffer;
    tow_buffer_info info;
} entry;

static entry entries[TPY_RECENT_ENTRIES];
static unsigned next;
static atomic_bool has_entries;

static void forget_in_child(void) {
    for (int i = 0; i < TPY_RECENT_ENTRIES; i++)
        entries[i].buffer = NULL;
    has_entries = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static const entry *find(const tow_buffer_info *info, int32_t device) {
    for (const entry *each = entries; each < entries + TPY_RECENT_ENTRIES; each++)
        if (each->buffer && each->info.address == info->address && each->info.bytes == info->bytes &&
            each->info.flags == info->flags && each->info.device == device)
            return each;
    return NULL;
}

bool tpy_recent_keep(tow_buffer *buffer, const tow_buffer_info *info) {
    if (info->bytes > LARGEST_BYTES || info->flags != 0 || find(info, info->device))
        return false;
    entry *place = &entries[next++ % TPY_RECENT_ENTRIES];
    tow_buffer_free(place->buffer);
    tow_buffer_retain(buffer);
    *place = (entry){buffer, *info};
    return !atomic_exchange(&has_entries, true);
}

tow_buffer *tpy_recent_find(tow_buffer_info *info, int32_t device) {
    const entry *found = find(info, device);
    if (!found)
        return NULL;
    *info = found->info;
    tow_buffer_retain(found->buffer);
    return found->buffer;
}

bool tpy_recent_is_empty(void) {
    return !has_entries;
}

void tpy_recent_clear(void) {
    has_entries = false;
    for (int i = 0; i < TPY_RECENT_ENTRIES; i++) {
        tow_buffer_free(entries[i].buffer);
        entries[i].buffer = NULL;
    }
}
