/* Finds the user's own copy of NVIDIA's Sanitizer library, which Towpath may not carry. */
#ifndef CLI_CHECK_SANITIZER_H
#define CLI_CHECK_SANITIZER_H

#include <stdbool.h>

/* Looks in the Python environments of `program`, of this command and of the shell, and then in CUDA toolkits.
 * Names the one that suits the installed driver in the environment that `program` inherits.
 *
 * Returns false, having said why, if the driver is too old or the user named a library that does not exist.
 * That none is found is only a warning, since the program may never call CUDA. If it does, the feed says so.
 */
bool sanitizer_offer(const char *program);

#endif
