/* Claims: one use's passage through a ledger, from finding what it must wait for to leaving its own mark. */
#ifndef TOW_ORDER_CLAIM_H
#define TOW_ORDER_CLAIM_H

#include "order/lease_wait.h"
#include "order/region_set.h"

/* What an operation's claims have found. */
typedef struct tow__findings {
    tow__marks for_stream;
    tow__marks for_host;
    tow__lease_wait wait;
    bool collided; /* `wait` has joined the queue for another thread's operation */
} tow__findings;

/* Opens an entry for the use group, whose region set it takes over, and adds the marks that conflict to
 * `findings`. Returns TOW_BUSY if an operation of another thread is in the way. On any failure the claim is
 * not made. */
tow_status tow__claim_make(tow__claim *claim, tow__operation *operation, tow__ledger *ledger,
                           tow__use_group use_group, tow__findings *findings);

/* Closes the entry. `mark` is all zero if no work was queued. */
void tow__claim_close(const tow__claim *claim, tow__mark mark);

/* Turns the open entry into an export. Close the claim when that ends, with the consumer's last mark. */
void tow__claim_export(tow__claim *claim);

#endif
