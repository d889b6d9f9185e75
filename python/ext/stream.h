/* towpath.Stream and towpath.Ticket. */
#ifndef TPY_STREAM_H
#define TPY_STREAM_H

#include "binding.h"

typedef struct tpy_stream {
    PyObject_HEAD tow_stream *stream;
    PyObject *source; /* what keeps a wrapped stream alive, or null */
    bool is_borrowed;
} tpy_stream;

extern PyTypeObject *tpy_stream_type;

/* Makes a Stream from the answer of a hook in towpath._streams. */
tpy_stream *tpy_stream_make(PyObject *answer, PyObject *source);

bool tpy_stream_add_type(PyObject *module);
bool tpy_ticket_add_type(PyObject *module);

/* Reads a `stream` argument: ours, a framework's, or null for none. Gives a new reference, or null for none.
 */
bool tpy_stream_read(PyObject *given, tpy_stream **out_stream);

static inline tow_stream *tpy_stream_handle(const tpy_stream *stream) {
    return stream ? stream->stream : TOW_HOST;
}

/* Takes `ticket` over, also if it fails. Null stands for work that is complete. */
PyObject *tpy_ticket_adopt(tow_ticket *ticket);

#endif
