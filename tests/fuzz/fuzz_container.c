/* Any bytes as a fat binary: the result is a text or an error. */
#include "fuzz/fuzz.h"
#include "sim/ptx/container.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ptx_error error = {0};
    char *text = ptx_container_unpack(data, size, 90, &error);
    if (text ? strlen(text) > (size_t)1 << 30 : error.code == PTX_OK || !error.text[0])
        FAIL("there is neither a text nor an error");
    free(text);
    return 0;
}
