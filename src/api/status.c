/* Statuses, messages, interruptions and the version. */
#include "base/error.h"
#include "base/interrupt.h"

#define TEXT_OF(token) #token
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *tow_status_text(tow_status status) {
    switch (status) {
#define STATUS_CASE(name, value, text) \
    case name:                         \
        return text;
        TOW_STATUS_LIST(STATUS_CASE)
    default:
        return "unknown status";
    }
}

const char *tow_error_message(void) {
    return tow__error_message();
}

const char *tow_version(void) {
    return VERSION_TEXT(TOW_VERSION_MAJOR, TOW_VERSION_MINOR, TOW_VERSION_PATCH);
}

void tow_set_interrupt_check(int (*check)(void *context), void *context) {
    tow__interrupt_set(check, context);
}
