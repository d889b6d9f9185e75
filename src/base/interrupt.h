/* The calling thread's way to give up a long wait; see tow_set_interrupt_check(). */
#ifndef TOW_BASE_INTERRUPT_H
#define TOW_BASE_INTERRUPT_H

#include "towpath.h"

#include <stdbool.h>

/* A wait that can be interrupted is cut into slices of this length. */
#define TOW__INTERRUPT_NANOSECONDS INT64_C(50000000)

void tow__interrupt_set(int (*check)(void *context), void *context);
bool tow__interrupt_is_set(void);

/* Runs the check, if there is one, so hold no lock. Once this has given TOW_ERROR_INTERRUPTED the check is
 * gone, and the waits that clean up after the failure run to their end. */
tow_status tow__interrupt_check(void);

/* The same for long work, which may call this often: it runs the check once in each slice. */
tow_status tow__interrupt_poll(void);

#endif
