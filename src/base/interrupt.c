#include "base/interrupt.h"

#include "base/error.h"

#include <time.h>

static _Thread_local struct {
    int (*check)(void *context);
    void *context;
    int64_t polled; /* when tow__interrupt_poll() last ran the check, in nanoseconds */
} current;

void tow__interrupt_set(int (*check)(void *context), void *context) {
    current.check = check;
    current.context = context;
}

bool tow__interrupt_is_set(void) {
    return current.check != NULL;
}

tow_status tow__interrupt_check(void) {
    if (!current.check || !current.check(current.context))
        return TOW_OK;
    current.check = NULL;
    return tow__fail(TOW_ERROR_INTERRUPTED, "the wait was interrupted");
}

tow_status tow__interrupt_poll(void) {
    if (!current.check)
        return TOW_OK;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;
    if (now - current.polled < TOW__INTERRUPT_NANOSECONDS)
        return TOW_OK;
    current.polled = now;
    return tow__interrupt_check();
}
