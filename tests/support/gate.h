/* Holds a stream back, so that a test can reach a race and show that it did.
 *
 * On a real GPU, loading a kernel and allocating or freeing plain or pinned memory may wait for every stream,
 * and streams beyond the 32nd share hardware queues. So allocate first, and keep to a few streams. */
#ifndef TOW_TESTS_GATE_H
#define TOW_TESTS_GATE_H

#include "towpath.h"

#include <stdbool.h>

typedef struct gate gate;

/* Nothing that `stream` is given from now on runs until the gate opens. Towpath is not told. A gate that is
 * left closed for 20 seconds (TOWPATH_TEST_GATE_SECONDS) fails the test: something waited that should not
 * have. */
gate *gate_close(tow_stream *stream);

/* Opens the gate, and lets go of it. */
void gate_open(gate *closed);

/* Has another thread open it soon, for a test whose next call must block. Afterwards, gate_is_open() says
 * whether that call did wait; then call gate_open() all the same. */
void gate_open_soon(gate *closed);
bool gate_is_open(gate *closed);

/* Gives whatever can run the time to do so, then says whether `stream` has work left. With a gate closed,
 * true shows that the stream waits for it. */
bool gate_holds(tow_stream *stream);

#endif
