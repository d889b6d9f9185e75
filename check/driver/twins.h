/* Unpatched copies of the program's kernels, for the launches that need not be recorded. A patch costs nearly
 * as much when it returns at once as when it records, so only code without patches is fast. */
#ifndef CHECK_DRIVER_TWINS_H
#define CHECK_DRIVER_TWINS_H

#include "check/driver/calls/call.h"

/* Tells of a module that has no state of its own, so that a second copy does just what it does. */
void twins_offer(const gpu_context *context, const Sanitizer_ResourceModuleData *loaded);
void twins_withdraw(CUmodule module);

/* Tells which kernel a launch by `handle` came to. */
void twins_introduce(const gpu_context *context, CUfunction handle, const Sanitizer_LaunchData *launch);

/* Bracket each call that has a rule, from outside the driver. The second loads the twins of the kernels that
 * have been launched again in `context`, which is current or null. Loading may wait for work that is itself
 * waiting for this thread, so it is done only while the GPU is known to be idle, and the first waits for it.
 */
void twins_begin_call(void);
void twins_end_call(const gpu_context *context);

/* Compares the launch with earlier ones, and gives it the twin in place of its kernel if it is a repeat. */
bool twins_substitute(const gpu_context *context, uint64_t stream, cuLaunchKernel_params *launch,
                      uint64_t *out_series);

#endif
