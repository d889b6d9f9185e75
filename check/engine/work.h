/* Work as it is issued: what the host knows when each kind of call returns, and which host memory is at stake
 * until the work is done. Call with the engine locked. */
#ifndef CHECK_ENGINE_WORK_H
#define CHECK_ENGINE_WORK_H

#include "check/engine/operation.h"

/* Takes over new work, puts it after the stream's earlier work, and queues it to be judged. `launch` may be
 * null. False if the stream is not known. */
bool work_place(operation *op, uint64_t stream, const check_launch *launch);

#endif
