/* The wraps of small device arrays that were borrowed a moment ago. Wrapping and letting go cost nearly as
 * much as a launch, and programs repeat their addresses. No array is held. The thread in hold.c empties the
 * list within a tenth of a second, so that what the driver said of an address does not grow old. */
#ifndef TPY_RECENT_H
#define TPY_RECENT_H

#include "binding.h"

enum {
    TPY_RECENT_ENTRIES = 8
};

/* Remembers a wrap, if it is of a kind to be found again. Returns whether the list was empty before. */
bool tpy_recent_keep(tow_buffer *buffer, const tow_buffer_info *info);

/* A wrap with the address, bytes and flags of `info` on that device, retained, whose description then
 * replaces `info`; or null, with no exception. */
tow_buffer *tpy_recent_find(tow_buffer_info *info, int32_t device);

bool tpy_recent_is_empty(void); /* needs no GIL */
void tpy_recent_clear(void);

#endif
