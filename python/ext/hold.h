/* What keeps another library's array alive, and the thread that lets go of it after its last use.
 *
 * The library finds that moment on any thread and inside any call, where taking the GIL could deadlock. So a
 * hold is only queued there, and dropped by the package's next call or, failing that, by the thread. */
#ifndef TPY_HOLD_H
#define TPY_HOLD_H

#include "binding.h"
#include "protocols/dlpack.h"

/* Whichever members are set are let go of. */
typedef struct tpy_hold {
    PyObject *object;
    PyObject *dtype;
    PyObject *storage; /* of a tensor, which may be given another */
    Py_buffer buffer;
    tow__dlpack_managed *managed;
    tow__dlpack_legacy *legacy;
    struct tpy_hold *also; /* of another array in the same memory */
    struct tpy_hold *next; /* in the queue */
} tpy_hold;

/* Lets go now, and frees the hold. An exception that is set stays so. Null is ignored. */
void tpy_hold_drop(tpy_hold *hold);

/* Call it before freeing a buffer whose release callback is tpy_hold_queue(). Neither needs the GIL. */
void tpy_hold_expect(void);
void tpy_hold_queue(void *hold);

/* Has the thread look again for something to do. */
void tpy_hold_wake(void);

/* Drops the queued holds. */
void tpy_hold_drop_queued(void);

/* Stops the thread for good, before the interpreter goes away. */
PyObject *tpy_hold_stop(PyObject *module, PyObject *unused);

#endif
