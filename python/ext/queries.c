#include "queries.h"

#include "allocator.h"
#include "hold.h"
#include "recent.h"
#include "runtime.h"

#include <dlfcn.h>

static tow_status query_runtime(tow_runtime_info *info) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(TPY_NEED_DEVICE, &runtime));
    return tow_runtime_query(runtime, info);
}

static PyObject *runtime_facts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    tow_runtime_info info = {.size = sizeof info};
    if (!TPY_BLOCKING(query_runtime(&info)))
        return NULL;
    int64_t ordinals[TOW_MAX_DEVICES];
    for (uint32_t i = 0; i < info.device_count; i++)
        ordinals[i] = info.devices[i];
    return Py_BuildValue("IN", info.backend, tpy_tuple_of(ordinals, (int32_t)info.device_count));
}

static PyObject *device_facts(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int device;
    tow_device_info info = {.size = sizeof info};
    if (!PyArg_ParseTuple(arguments, "i", &device) || !TPY_BLOCKING(tow_device_query(NULL, device, &info)))
        return NULL;
    return Py_BuildValue("ssKKINN", info.name, info.architecture, info.total_bytes, info.free_bytes,
                         info.processors, PyBool_FromLong(info.flags & TOW_DEVICE_HAS_KERNELS),
                         PyBool_FromLong(info.flags & TOW_DEVICE_HAS_POOLS));
}

static PyObject *peer_facts(PyObject *Py_UNUSED(module), PyObject *arguments) {
    int device, owner;
    tow_peer_info info = {.size = sizeof info};
    if (!PyArg_ParseTuple(arguments, "ii", &device, &owner) ||
        !TPY_BLOCKING(tow_peer_query(NULL, device, owner, &info)))
        return NULL;
    return Py_BuildValue("Is", info.state, info.reason);
}

/* Brings the pools' counts up to date. */
static tow_status settle(void) {
    tpy_allocator_flush();
    tpy_runtime_poll();
    return TOW_OK;
}

static PyObject *collect(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    tpy_recent_clear();
    (void)TPY_BLOCKING(settle());
    tpy_hold_drop_queued();
    return Py_NewRef(Py_None);
}

static PyObject *pool_facts(PyObject *Py_UNUSED(module), PyObject *arguments) {
    tow_memory memory;
    int device;
    tow_pool_info info = {.size = sizeof info};
    if (!PyArg_ParseTuple(arguments, "Ii", &memory, &device) ||
        !TPY_BLOCKING(tow_pool_query(NULL, memory, device, &info)))
        return NULL;
    return Py_BuildValue("KKKKKKKKK", info.used_bytes, info.pending_bytes, info.cached_bytes, info.peak_bytes,
                         info.limit_bytes, info.staging_bytes, info.staging_peak_bytes, info.allocations,
                         info.cache_hits);
}

static tow_status query_pinned_pool(tpy_need need, tow_pool_info *info) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(need, &runtime));
    return tow_pool_query(runtime, TOW_MEMORY_PINNED, -1, info);
}

static PyObject *pinned_limit(PyObject *Py_UNUSED(module), PyObject *uses_gpu) {
    tow_pool_info info = {.size = sizeof info};
    if (!TPY_BLOCKING(query_pinned_pool(uses_gpu == Py_True ? TPY_NEED_DEVICE : TPY_NEED_NOTHING, &info)))
        return NULL;
    return PyLong_FromUnsignedLongLong(info.limit_bytes);
}

static PyObject *change_pool(PyObject *arguments,
                             tow_status (*change)(tow_runtime *, tow_memory, int32_t, uint64_t)) {
    tow_memory memory;
    int device;
    unsigned long long bytes;
    if (!PyArg_ParseTuple(arguments, "IiK", &memory, &device, &bytes) ||
        !TPY_BLOCKING(change(NULL, memory, device, bytes)))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *pool_limit(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return change_pool(arguments, tow_pool_set_limit);
}

static PyObject *pool_trim(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return change_pool(arguments, tow_pool_trim);
}

static PyObject *library_facts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    Dl_info library;
    if (!dladdr(tow_version(), &library))
        return PyErr_Format(PyExc_OSError, "the loader does not know where libtowpath is");
    return Py_BuildValue("sN", tow_version(), PyUnicode_DecodeFSDefault(library.dli_fname));
}

PyMethodDef tpy_query_functions[] = {
    {"runtime_facts", runtime_facts, METH_NOARGS, NULL}, {"device_facts", device_facts, METH_VARARGS, NULL},
    {"peer_facts", peer_facts, METH_VARARGS, NULL},      {"pinned_limit", pinned_limit, METH_O, NULL},
    {"pool_facts", pool_facts, METH_VARARGS, NULL},      {"pool_limit", pool_limit, METH_VARARGS, NULL},
    {"pool_trim", pool_trim, METH_VARARGS, NULL},        {"collect", collect, METH_NOARGS, NULL},
    {"library_facts", library_facts, METH_NOARGS, NULL}, {0},
};
