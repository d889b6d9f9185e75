/* Takes the patches off a context's code and puts them back, as the engine asks. A patch costs nearly as much
 * when it returns at once as when it records, so only code without patches is fast. */
#ifndef CHECK_DRIVER_PATCHING_H
#define CHECK_DRIVER_PATCHING_H

#include "check/driver/streams.h"

/* Bracket each of the program's calls that may queue work or touch code. No code changes during one. */
void patching_begin_call(void);
void patching_end_call(void);

/* The same for what the driver does by itself, where waiting could deadlock. False if code is changing now.
 */
bool patching_try_call(void);

/* Whether patches can still come and go. */
bool patching_may_change(void);

/* Call these between patching_begin_call() and the driver's call. `context` is the current one, or null. They
 * wait for other threads' calls and for the GPU, and change nothing once those have stalled for a few
 * seconds. */
void patching_follow(gpu_context *context, bool wants_patches);

/* A graph may hold the addresses of its kernels' code. So before the first graph the patches go back on in
 * every context, and from then on no code changes. */
void patching_freeze(void);

#endif
