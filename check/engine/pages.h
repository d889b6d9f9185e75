/* Closes pages to the host, so that touching them faults, and opens them again. */
#ifndef CHECK_ENGINE_PAGES_H
#define CHECK_ENGINE_PAGES_H

#include <stdbool.h>
#include <stdint.h>

typedef enum page_state {
    PAGES_OPEN,
    PAGES_READ_ONLY,
    PAGES_CLOSED
} page_state;

/* A driver refuses the GPU whatever a managed page's protection refuses the host. A protection key binds the
 * host alone. This takes the keys, and returns false if the processor has none. */
bool pages_take_keys(void);

/* Pages that are read-only by a key are closed to any thread that has not called this. */
void pages_allow_reading(void);

bool pages_set(uint64_t start, uint64_t end, page_state state, bool by_key);

#endif
