/* Orders one call with the libraries whose arrays it was given: after their pending work, and before their
 * later work. The ledgers cannot, since those libraries declare nothing. */
#ifndef TPY_HANDOFF_H
#define TPY_HANDOFF_H

#include "operand.h"

typedef struct tpy_party {
    tpy_foreign_stream foreign;
    tow_stream *stream; /* the foreign stream, once it is open */
    bool continues;     /* its library's later work comes on this stream, and may touch a device's array */
} tpy_party;

enum {
    TPY_USUAL_PARTIES = 4
};

/* Must not be moved once it is gathered. */
typedef struct tpy_handoff {
    tpy_party *parties;
    size_t count;
    bool shares_pinned; /* the host may touch an asynchronous operand as soon as the call returns */
    bool has_stranger;  /* a device's array belongs to a library that may go on with it on any stream */
    tpy_party usual[TPY_USUAL_PARTIES];
} tpy_handoff;

/* The operands must be wrapped. Call tpy_handoff_close() afterwards, also if it fails. */
bool tpy_handoff_gather(tpy_handoff *handoff, const tpy_operand *operands, size_t count);

/* The first stream on which a library continues, or null if there is none. */
tow_status tpy_handoff_lead(tpy_handoff *handoff, tow_stream **out_stream);

/* Makes `stream`, or the host, wait for the libraries' pending work. */
tow_status tpy_handoff_receive(tpy_handoff *handoff, tow_stream *stream);

/* After tpy_handoff_receive(): makes the libraries' later work wait for all that `stream` has been given. */
tow_status tpy_handoff_give_back(tpy_handoff *handoff, tow_stream *stream);

/* Declares that the libraries' pending work makes these uses. Only those of memory that a library's device
 * reaches count. */
tow_status tpy_handoff_record(tpy_handoff *handoff, const tow_use *uses, size_t count);

/* Needs no GIL. */
void tpy_handoff_close(tpy_handoff *handoff);

#endif
