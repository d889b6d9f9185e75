/* Holds operations until their accesses are known, and has them judged in the order of issue. Call with the
 * engine locked. */
#ifndef CHECK_ENGINE_QUEUE_H
#define CHECK_ENGINE_QUEUE_H

#include "check/engine/log.h"

/* Takes the caller's reference to an operation that has been placed. */
void queue_push(operation *op);

/* The same for an access of the host, with what is wrong with it unless a flag has ordered it. */
void queue_push_finding(operation *op, const finding *found);

/* Judges from the front, as far as the first operation that still awaits accesses. It passes that one over if
 * `impatient`, or if too many wait behind it. */
void queue_advance(bool impatient);

/* Returns the work of that number if its accesses are still to come, and otherwise null. */
operation *queue_find_awaited(uint64_t work);

/* Whether the accesses of an operation that was passed over are still to come. */
bool queue_passed_over(void);

#endif
