/* Demotion moves cache lines from a core's own caches to the shared one. A device reaches them there at the
 * link's full rate. From a core's caches it is about half as fast, and from memory a fifth slower (Sapphire
 * Rapids). */
#ifndef TOW_HOST_DEMOTE_H
#define TOW_HOST_DEMOTE_H

#include <stdbool.h>
#include <stdint.h>

/* Whether this processor has an instruction for it. */
bool tow__host_can_demote(void);

/* A hint, for bytes that this thread has just touched. It does nothing on other processors. */
void tow__host_demote(uint64_t address, uint64_t bytes);

#endif
