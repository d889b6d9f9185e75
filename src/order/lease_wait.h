/* Waiting for another thread's open operation, and finding the waits that could never end. The process-wide
 * lock here is taken only once two threads have collided. */
#ifndef TOW_ORDER_LEASE_WAIT_H
#define TOW_ORDER_LEASE_WAIT_H

#include "order/operation.h"

typedef struct tow__lease_wait {
    const tow__operation *holder; /* only compared: it may be gone. Null once it has let go. */
    uint64_t holder_thread;
    uint64_t thread;
    bool asleep;
    bool lost_before;   /* it was woken once already, and found the bytes taken again */
    int *holder_awaits; /* if set, the holder is waiting for this thread to retry */
    struct tow__lease_wait *next;
} tow__lease_wait;

/* Joins the queue for `holder`, under the lock of a ledger in which it has an open entry. Then give up every
 * claim of the operation that collided, and call tow__lease_wait_block(). */
void tow__lease_wait_join(tow__lease_wait *wait, tow__operation *holder);

/* Blocks until the holder lets go, or fails with TOW_ERROR_DEADLOCK if it is waiting for this thread.
 *
 * On success, try again and then call tow__lease_wait_end_retry(). Retries run one at a time: otherwise each
 * of two could go on meeting the claims that the other is about to give up. */
tow_status tow__lease_wait_block(tow__lease_wait *wait, bool lost_before);
void tow__lease_wait_end_retry(void);

/* Wakes whoever waits for an operation whose `awaited` is set. Call it after its last entry is closed.
 *
 * With `politely`, it returns only when those that have lost before have retried, so that a thread that takes
 * the same bytes in a loop cannot starve them. Not during a retry. */
void tow__lease_wait_wake(tow__operation *holder, bool politely);

#endif
