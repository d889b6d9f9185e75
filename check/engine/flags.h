/* Order that no driver call shows. Work that reads a flag may be waiting for the work that stores it, and the
 * host may be watching a flag in pinned memory. Whether they really wait cannot be known, so a conflict that
 * such links would order is left unchecked. Call with the engine locked. */
#ifndef CHECK_ENGINE_FLAGS_H
#define CHECK_ENGINE_FLAGS_H

#include "check/engine/log.h"
#include "check/engine/memory.h"

enum {
    FLAG_BYTES = 8,
    /* A run of strong accesses that is this long is more likely data than flags. */
    DATA_BYTES = 1024,
};

/* Whether a span of `op` may be a flag that the host shares. It lies in `block`, which may be null. */
bool flags_may_be_hosts(const operation *op, const check_span *span, const memory_block *block);

/* Turns long runs of polls into plain reads, if the kernel has CHECK_POLLS_ARE_HINTS. */
void flags_unmask_hints(operation *op);

/* `signaller` may come before all from `tick` on in `lane`; for the host's lane, all issued after `tick`. */
void flags_link(operation *signaller, uint32_t lane, uint64_t tick);

void flags_note_waiter(const operation *op);

/* A launch that was not recorded may have stored any flag, and waited on any if its code can. A conflict that
 * it could have ordered in that way is only a suspicion. */
void flags_note_predicted(const operation *op);

/* Reports two unordered operations, unless links order them. A waiter may be issued before its signaller, so
 * where there is one the verdict is put off until both operations are complete. */
void flags_weigh(const finding *found);

/* Gives the verdicts on operations in `complete`, before which everything has been judged. */
void flags_settle(vector_clock *complete);

/* Gives the rest of the verdicts, if no kernel's accesses are missing. */
void flags_finish(bool saw_everything);

#endif
