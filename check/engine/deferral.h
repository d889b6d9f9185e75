/* Predicted launches that cannot reach the host's memory wait here, so that many are judged in one go.
 * Between two launches a framework drives the engine's code and tables out of the processor's caches. They
 * are in order on one stream, and are all judged before the engine hears of anything else, so each meets the
 * same conflicts as it would have. Call with the engine locked. */
#ifndef CHECK_ENGINE_DEFERRAL_H
#define CHECK_ENGINE_DEFERRAL_H

#include "check/engine/operation.h"

/* Takes over a kernel that has not been placed. `launch` is null if the kernel already has its spans. */
void deferral_add(operation *kernel, uint64_t stream, const check_launch *launch);

/* Places and judges all that waits. */
void deferral_catch_up(void);

/* Does so unless it is all on this stream. A race is then suspected in time to record its next occurrence. */
void deferral_turn_to(uint64_t stream);

#endif
