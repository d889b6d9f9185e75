/* An array as a call sees it, ours or not: a view, a type of item, and the memory beneath. */
#ifndef TPY_OPERAND_H
#define TPY_OPERAND_H

#include "framework.h"
#include "hold.h"
#include "protocols/import.h"

#include <stdatomic.h>

/* Shared by an array, its slices and its exports. */
typedef struct tpy_memory {
    _Atomic int64_t references;
    _Atomic int64_t host_loans; /* exports through which the host may touch it at any time */
    tow_buffer_info info;       /* until it is wrapped: just the address, the bytes and the flags */
    tow_buffer *buffer;         /* null until it is wrapped */
    bool is_file; /* `info` then says that it is pageable, since a copy is done with both on return */

    /* For another library's memory. */
    const tpy_framework *framework; /* null for ours */
    tpy_hold *hold;                 /* null once the buffer has taken it over */
    bool is_borrowed;               /* for one call, with no hold afterwards; see borrow.h */
    bool claims_device;
    int32_t claimed_device; /* if DLPack makes the claim; otherwise -1 */
    tow_backend claimed_backend;
    void *named_stream; /* from __cuda_array_interface__, or null */
    tpy_foreign_stream
        arrival; /* where __dlpack__() was asked to order its work, if the framework's stream is unknown */
} tpy_memory;

typedef struct tpy_operand {
    tpy_memory *memory;
    PyObject *dtype; /* a DType, which is unique; the Array or the hold keeps it */
    tow_view view;
} tpy_operand;

/* Takes over one owner's share of `buffer`, also if it fails. */
tpy_memory *tpy_memory_adopt(tow_buffer *buffer);
tpy_memory *tpy_memory_retain(tpy_memory *memory);

/* Needs no GIL, unless the memory still has its hold. Null is ignored. */
void tpy_memory_release(tpy_memory *memory);

/* Takes the bytes that an import found, or raises its message if the array was not read. */
bool tpy_memory_place(tpy_memory *memory, bool was_read, const tow__import *found);

bool tpy_memory_is_read_only(const tpy_memory *memory);
bool tpy_memory_is_on_gpu(const tpy_memory *memory);

/* Reads any kind of array; `name` is for messages. `stream` is the one that the caller chose, or null.
 * Release `out->memory` afterwards, also if it fails. */
bool tpy_operand_read(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out);

/* Who is to use another library's memory, which decides how long it is held. */
typedef enum tpy_term {
    TPY_BLOCKING_COPY,     /* host memory is done with on return, and the library's stream follows the copy */
    TPY_NON_BLOCKING_COPY, /* only pageable memory is done with on return */
    TPY_HOLDING,           /* an Array or a lease, which holds it until its last use ends */
} tpy_term;

/* Gives a buffer to each operand that has none. `least` is what the call needs whatever its operands are. */
bool tpy_operands_wrap(tpy_operand *operands, size_t count, tpy_need least, tpy_term term);

void tpy_operands_release(tpy_operand *operands, size_t count);

/* Finds the bytes that a view's items span, relative to its first item; both are 0 if it has none. Gives
 * false, and raises nothing, if they overflow. */
bool tpy_view_span(const tow_view *view, int64_t *out_lowest, int64_t *out_end);

/* Copies the axes in use only, since a view has room for far more than most have. */
void tpy_view_assign(tow_view *to, const tow_view *from);

/* `order` is 'C' or 'F'. */
bool tpy_view_is_dense(const tow_view *view, char order);
int64_t tpy_view_items(const tow_view *view);

#endif
