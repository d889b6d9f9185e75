#include "use.h"

#include "handoff.h"
#include "request.h"
#include "stream.h"

#include <stdlib.h>
#include <string.h>

/* The addresses of one operand. */
typedef struct extent {
    uintptr_t begin;
    uintptr_t reach; /* once sorted: the greatest end up to here */
    const tow_view *view;
} extent;

typedef struct use_object {
    PyObject_HEAD PyObject *reads; /* tuples of arrays */
    PyObject *writes;
    tpy_stream *stream;
    tow_access extra;

    /* While it is entered. */
    bool is_entered;
    tpy_operand *operands;
    tow_use *uses;
    extent *extents; /* by address */
    size_t count;
    tpy_handoff handoff;
    tow_lease *lease;
    unsigned long thread;
    struct use_object *next;
} use_object;

static PyTypeObject *use_type;
static use_object *held; /* those with a lease */

/* As bytes_of() gives it, `inner` may have one more axis. */
static bool is_same_view(const tow_view *outer, const tow_view *inner) {
    size_t bytes = sizeof(int64_t) * (size_t)outer->rank;
    return inner->rank >= outer->rank && memcmp(inner->shape, outer->shape, bytes) == 0 &&
           memcmp(inner->strides, outer->strides, bytes) == 0;
}

/* A view with no gaps covers whatever lies in its span. Any other covers only itself. */
static bool view_covers(const tow_view *outer, const tow_view *inner) {
    int64_t outer_lowest, outer_end, inner_lowest, inner_end;
    (void)tpy_view_span(outer, &outer_lowest, &outer_end);
    (void)tpy_view_span(inner, &inner_lowest, &inner_end);
    intptr_t shift = (intptr_t)tow_view_address(inner) - (intptr_t)tow_view_address(outer);
    return shift + inner_lowest >= outer_lowest && shift + inner_end <= outer_end &&
           (outer_end - outer_lowest == tpy_view_items(outer) * outer->item_size ||
            is_same_view(outer, inner));
}

static extent extent_of(const tow_view *view) {
    int64_t lowest, end;
    (void)tpy_view_span(view, &lowest, &end);
    uintptr_t first_item = (uintptr_t)tow_view_address(view);
    return (extent){first_item + (uintptr_t)lowest, first_item + (uintptr_t)end, view};
}

static int compare_extents(const void *left, const void *right) {
    const extent *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void sort_extents(use_object *self) {
    for (size_t i = 0; i < self->count; i++)
        self->extents[i] = extent_of(&self->operands[i].view);
    qsort(self->extents, self->count, sizeof *self->extents, compare_extents);
    for (size_t i = 1; i < self->count; i++)
        if (self->extents[i].reach < self->extents[i - 1].reach)
            self->extents[i].reach = self->extents[i - 1].reach;
}

static bool covers(const use_object *use, extent inner) {
    size_t after = 0; /* the first that begins later than `inner` */
    for (size_t high = use->count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (use->extents[middle].begin <= inner.begin)
            after = middle + 1;
        else
            high = middle;
    }
    for (; after > 0 && use->extents[after - 1].reach >= inner.reach; after--)
        if (view_covers(use->extents[after - 1].view, inner.view))
            return true;
    return false;
}

bool tpy_use_covers(const tpy_operand *operand, tow_stream **out_stream) {
    extent inner = extent_of(&operand->view);
    unsigned long thread = PyThread_get_thread_ident();
    for (const use_object *use = held; use; use = use->next) {
        if (use->thread == thread && covers(use, inner)) {
            *out_stream = tpy_stream_handle(use->stream);
            return true;
        }
    }
    return false;
}

static void forget_operands(use_object *self) {
    tpy_handoff_close(&self->handoff);
    tpy_operands_release(self->operands, self->count);
    free(self->operands);
    free(self->uses);
    free(self->extents);
    self->handoff = (tpy_handoff){0};
    self->operands = NULL;
    self->uses = NULL;
    self->extents = NULL;
    self->count = 0;
    self->is_entered = false;
}

static bool read_arrays(use_object *self, PyObject *arrays, tow_access access) {
    const char *name = access == TOW_WRITE ? "an array in writes" : "an array in reads";
    for (Py_ssize_t i = 0; i < PyTuple_Size(arrays); i++) {
        tpy_operand *operand = &self->operands[self->count];
        self->uses[self->count++] = (tow_use){&operand->view, access | self->extra};
        if (!tpy_operand_read(PyTuple_GetItem(arrays, i), name, tpy_stream_handle(self->stream), operand) ||
            (access == TOW_WRITE && !tpy_check_writable(operand, name)))
            return false;
    }
    return true;
}

static tow_status acquire(use_object *self) {
    tow_stream *stream = tpy_stream_handle(self->stream);
    TPY_TRY(tpy_handoff_receive(&self->handoff, stream));
    return tow_acquire(stream, self->uses, self->count, &self->lease);
}

static PyObject *enter(use_object *self, PyObject *Py_UNUSED(unused)) {
    if (self->is_entered)
        return PyErr_Format(PyExc_RuntimeError, "this use() is already entered");
    self->is_entered = true;
    size_t count = (size_t)(PyTuple_Size(self->reads) + PyTuple_Size(self->writes));
    if (!(self->operands = tpy_allocate(count, sizeof *self->operands)) ||
        !(self->uses = tpy_allocate(count, sizeof *self->uses)) ||
        !(self->extents = tpy_allocate(count, sizeof *self->extents)) ||
        !read_arrays(self, self->reads, TOW_READ) || !read_arrays(self, self->writes, TOW_WRITE) ||
        !tpy_operands_wrap(self->operands, count, self->stream ? TPY_NEED_DEVICE : TPY_NEED_NOTHING,
                           TPY_HOLDING) ||
        !tpy_handoff_gather(&self->handoff, self->operands, count) || !TPY_BLOCKING(acquire(self))) {
        if (self->lease) /* an interruption came too late to stop it */
            (void)tow_release(self->lease);
        self->lease = NULL;
        forget_operands(self);
        return NULL;
    }
    sort_extents(self);
    self->thread = PyThread_get_thread_ident();
    self->next = held;
    held = self;
    return Py_NewRef(Py_None);
}

/* With no stream, the block may have given work to the frameworks' own streams. */
static tow_status release(use_object *self, tow_lease *lease) {
    tow_status status = self->stream ? tpy_handoff_give_back(&self->handoff, self->stream->stream)
                                     : tpy_handoff_record(&self->handoff, self->uses, self->count);
    tow_status released = tow_release(lease);
    return status != TOW_OK ? status : released;
}

static bool end_lease(use_object *self) {
    tow_lease *lease = self->lease;
    self->lease = NULL;
    use_object **link = &held;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    bool ok = TPY_BLOCKING(release(self, lease));
    forget_operands(self);
    return ok;
}

static PyObject *leave(use_object *self, PyObject *Py_UNUSED(arguments)) {
    if (!self->lease)
        return PyErr_Format(PyExc_RuntimeError, "this use() is not entered");
    return end_lease(self) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *use_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"reads", "writes", "stream", "disjoint", NULL};
    PyObject *reads = Py_None, *writes = Py_None, *stream = Py_None;
    int disjoint = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOp:use", names, &reads, &writes, &stream,
                                     &disjoint))
        return NULL;
    use_object *self = (use_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->extra = disjoint ? TOW_DISJOINT : 0;
    if (!(self->reads = tpy_hook("arrays_of", "(O)", reads)) ||
        !(self->writes = tpy_hook("arrays_of", "(O)", writes)) || !tpy_stream_read(stream, &self->stream))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void use_dealloc(use_object *self) {
    if (self->lease) {
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        (void)end_lease(self);
        PyErr_Restore(type, value, traceback);
    }
    Py_XDECREF(self->reads);
    Py_XDECREF(self->writes);
    Py_XDECREF((PyObject *)self->stream);
    tpy_free_object(self);
}

bool tpy_use_add_type(PyObject *module) {
    static PyMethodDef methods[] = {
        {"__enter__", TPY_METHOD(enter), METH_NOARGS, "__enter__($self, /)\n--\n\n"},
        {"__exit__", TPY_METHOD(leave), METH_VARARGS, "__exit__($self, /, *error)\n--\n\n"},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc,
         "use(*, reads=None, writes=None, stream=None, disjoint=False)\n--\n\n"
         "Declare your own work on some arrays, in a `with` block.\n\n"
         "On entry `stream`, or the host if there is none, waits for the earlier uses that conflict. "
         "Later uses wait for the work that the block did or queued there."},
        {Py_tp_new, use_new},
        {Py_tp_dealloc, use_dealloc},
        {Py_tp_methods, methods},
        {0},
    };
    static PyType_Spec spec = {"towpath.use", sizeof(use_object), 0, Py_TPFLAGS_IMMUTABLETYPE, slots};
    return tpy_add_type(module, &spec, &use_type);
}
