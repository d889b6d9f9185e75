#include "check/engine/pages.h"

#include <sys/mman.h>

static int closed_key = -1, read_only_key = -1;

/* Other threads start with no access by any key but the default one. */
bool pages_take_keys(void) {
    if (closed_key < 0)
        closed_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    if (read_only_key < 0)
        read_only_key = pkey_alloc(0, PKEY_DISABLE_WRITE);
    return closed_key >= 0 && read_only_key >= 0;
}

void pages_allow_reading(void) {
    pkey_set(read_only_key, PKEY_DISABLE_WRITE);
}

bool pages_set(uint64_t start, uint64_t end, page_state state, bool by_key) {
    static const int protections[] = {
        [PAGES_OPEN] = PROT_READ | PROT_WRITE, [PAGES_READ_ONLY] = PROT_READ, [PAGES_CLOSED] = PROT_NONE};
    if (start >= end)
        return true;
    if (by_key) {
        int key = state == PAGES_OPEN ? 0 : state == PAGES_CLOSED ? closed_key : read_only_key;
        return pkey_mprotect((void *)start, end - start, protections[PAGES_OPEN], key) == 0;
    }
    /* A program may register a file that it can only read. */
    return mprotect((void *)start, end - start, protections[state]) == 0 ||
           (state == PAGES_OPEN && mprotect((void *)start, end - start, PROT_READ) == 0);
}
