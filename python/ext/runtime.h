/* The runtimes and streams that the package uses when the caller names none. Nothing here needs the GIL. */
#ifndef TPY_RUNTIME_H
#define TPY_RUNTIME_H

#include "binding.h"

/* How much a call needs of the GPU's driver. */
typedef enum tpy_need {
    TPY_NEED_NOTHING, /* plain host memory */
    TPY_NEED_ADVICE,  /* host memory that may be pinned */
    TPY_NEED_DEVICE,
} tpy_need;

/* The default runtime, which is null, or else one on the CPU. Work on host memory alone thus starts no
 * driver, and succeeds in a forked child, where the parent's driver is dead. */
tow_status tpy_runtime_for(tpy_need need, tow_runtime **out_runtime);

/* tow_poll() on both. */
void tpy_runtime_poll(void);

/* Of the default runtime. */
int32_t tpy_runtime_first_device(void);

/* Non-blocking copies have a stream for each direction, so that they overlap and hold back no other copy. */
typedef enum tpy_role {
    TPY_ROLE_MAIN,
    TPY_ROLE_UP,
    TPY_ROLE_DOWN,
    TPY_ROLE_ACROSS,
    TPY_ROLE_LEGACY,
    TPY_ROLES
} tpy_role;

/* A stream that lasts as long as the process. */
tow_status tpy_runtime_stream(int32_t device, tpy_role role, tow_stream **out_stream);
bool tpy_runtime_owns(const tow_stream *stream); /* whether it is one of those */

/* A stream of some other library. */
typedef struct tpy_foreign_stream {
    int32_t device;
    void *native;
} tpy_foreign_stream;

tpy_foreign_stream tpy_foreign_stream_at(int32_t device, void *native);

/* For a handle that came with no device. Gives the first device for a default stream, or one that none takes.
 */
int32_t tpy_foreign_stream_find_device(void *native);

bool tpy_foreign_stream_is(tpy_foreign_stream foreign, const tow_stream *stream);
tow_status tpy_foreign_stream_open(tpy_foreign_stream foreign, tow_stream **out_stream);
void tpy_foreign_stream_close(tow_stream *stream); /* null is ignored */

/* Holds back `follower`, or the host, until all that `leader` has been given so far is complete. */
tow_status tpy_follow(tow_stream *follower, tow_stream *leader);

#endif
