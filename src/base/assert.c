#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void tow__assertion_fail(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "towpath: %s:%d: broken invariant: %s\n", file, line, condition);
    abort();
}
