/* Guards the host memory that a kernel's arguments do not show, such as a managed variable or a block behind
 * a pointer in memory. The launch's call is held until the recording has come back. The program has not
 * learned that the kernel is done, so its accesses are still too early. Call with the engine locked. */
#ifndef CHECK_ENGINE_HOLD_H
#define CHECK_ENGINE_HOLD_H

#include "check/engine/operation.h"

/* For all work as it is issued, with a kernel's predicted spans in place. */
void hold_note_issue(operation *op);

/* For a kernel whose recording is complete, before it is judged. */
void hold_note_done(operation *kernel);

#endif
