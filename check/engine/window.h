/* Decides which launches are recorded. Recording slows a kernel some twenty times, so a program is recorded
 * in windows: as it starts, when it does something new, and after a suspicion. Between them its launches are
 * predicted. Call with the engine locked. */
#ifndef CHECK_ENGINE_WINDOW_H
#define CHECK_ENGINE_WINDOW_H

#include "check/engine/operation.h"

/* Lets windows close. With `launches` of 0, the first lasts for a fixed amount of the GPU's work. */
void window_allow_closing(uint64_t launches);
bool window_may_close(void);

/* Counts what a recorded kernel has cost, as it is judged. */
void window_charge(const operation *kernel);

/* How many launches there have been. */
uint64_t window_launches(void);

bool window_is_open(void);

/* Opens a window, and holds it for `more` launches at least, or until window_release(). */
void window_hold(uint64_t more);
void window_release(void);

#endif
