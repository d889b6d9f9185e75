#include "check/engine/pages.h"

#include <sys/mman.h>

static int key = -1;

/* Other threads start with no access by any key but the default one. */
bool pages_take_key(void) {
    if (key < 0)
        key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    return key >= 0;
}

bool pages_set(uint64_t start, uint64_t end, page_state state, bool by_key) {
    static const int protections[] = {
        [PAGES_OPEN] = PROT_READ | PROT_WRITE, [PAGES_READ_ONLY] = PROT_READ, [PAGES_CLOSED] = PROT_NONE};
    if (start >= end)
        return true;
    return (by_key ? pkey_mprotect((void *)start, end - start, protections[PAGES_OPEN],
                                   state == PAGES_OPEN ? 0 : key)
                   : mprotect((void *)start, end - start, protections[state])) == 0;
}
