#include "allocator.h"

#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Declaring a free records an event, which costs more than all of a framework's own free. So a small block
 * that only the legacy stream has used is kept for that stream, where order is implied, and declared if it is
 * ever given up. No other stream is sure to exist by then. */
enum {
    SIZE_STEP = 512,
    LARGEST_KEPT = 32 << 20,
    MOST_KEPT = 512 << 20,
    BUCKET_BITS = 14
};

typedef struct user {
    void *native;
    struct user *next;
} user;

typedef struct block {
    tow_buffer *buffer;
    void *address;
    size_t bytes;
    int device;
    user first_user; /* the stream that it was allocated for, and then those that were recorded */
    struct block *next;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *live[1 << BUCKET_BITS]; /* by address */
static block *kept[1 << BUCKET_BITS]; /* by size and device */
static size_t kept_bytes;

static void unlock_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, unlock_in_child);
}

static block **bucket(block **table, uint64_t key) {
    return &table[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void push(block **list, block *item) {
    item->next = *list;
    *list = item;
}

static block *unlink_at(block **link) {
    block *item = *link;
    if (item)
        *link = item->next;
    return item;
}

static block **find_live(const void *address) {
    block **link = bucket(live, (uintptr_t)address);
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

static block *take_kept(size_t bytes, int device) {
    pthread_mutex_lock(&lock);
    block **link = bucket(kept, bytes + (size_t)device);
    while (*link && ((*link)->bytes != bytes || (*link)->device != device))
        link = &(*link)->next;
    block *item = unlink_at(link);
    kept_bytes -= item ? bytes : 0;
    pthread_mutex_unlock(&lock);
    return item;
}

static tow_status declare(const block *item, tow_stream *stream,
                          tow_status (*half)(tow_stream *, const tow_use *, size_t)) {
    tow_view whole; /* no entry of its shape is read */
    TPY_TRY(tow_view_dense(&whole, item->buffer, (int64_t)item->bytes, 0, NULL));
    return half(stream, &(tow_use){&whole, TOW_WRITE}, 1);
}

/* A recorded stream may be another device's, and the library refuses a stream under the wrong one. */
static tow_status open_user(const block *item, void *native, tow_stream **out_stream) {
    tow_status status = tpy_foreign_stream_open(tpy_foreign_stream_at(item->device, native), out_stream);
    if (status == TOW_ERROR_ARGUMENT)
        status = tpy_foreign_stream_open(
            tpy_foreign_stream_at(tpy_foreign_stream_find_device(native), native), out_stream);
    return status;
}

static tow_status record_user(const block *item, void *native) {
    tow_stream *stream;
    TPY_TRY(open_user(item, native, &stream));
    tow_status status = declare(item, stream, tow_record);
    tpy_foreign_stream_close(stream);
    return status;
}

/* If a use cannot be declared, the block is never reused. */
static void give_up(block *item) {
    bool declared = true;
    for (user *each = &item->first_user, *next; each; each = next) {
        declared &= record_user(item, each->native) == TOW_OK;
        next = each->next;
        if (each != &item->first_user)
            free(each);
    }
    if (declared)
        tow_buffer_free(item->buffer);
    free(item);
}

void tpy_allocator_flush(void) {
    block *all = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; kept_bytes > 0 && i < sizeof kept / sizeof *kept; i++)
        while (kept[i])
            push(&all, unlink_at(&kept[i]));
    kept_bytes = 0;
    pthread_mutex_unlock(&lock);
    while (all)
        give_up(unlink_at(&all));
}

static tow_status allocate_into(block *item, tow_stream *stream) {
    tow_runtime *runtime;
    TPY_TRY(tpy_runtime_for(TPY_NEED_DEVICE, &runtime));
    tow_status status =
        tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, item->device, item->bytes, stream, &item->buffer);
    if (status == TOW_ERROR_OUT_OF_MEMORY) {
        tpy_allocator_flush();
        status =
            tow_buffer_allocate(runtime, TOW_MEMORY_DEVICE, item->device, item->bytes, stream, &item->buffer);
    }
    item->address = tow_buffer_address(item->buffer);
    return status;
}

static tow_status prepare(block *item) {
    tow_stream *stream;
    TPY_TRY(tpy_foreign_stream_open((tpy_foreign_stream){item->device, item->first_user.native}, &stream));
    tow_status status = item->buffer ? TOW_OK : allocate_into(item, stream);
    if (status == TOW_OK)
        status = declare(item, stream, tow_wait);
    tpy_foreign_stream_close(stream);
    return status;
}

tow_status tpy_allocator_take(size_t bytes, int device, void *stream, void **out_address) {
    *out_address = NULL;
    if (bytes == 0)
        return TOW_OK;
    bytes = bytes > LARGEST_KEPT ? bytes : (bytes + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP;
    void *native = tpy_foreign_stream_at(device, stream).native;
    block *item = native == TOW_NATIVE_LEGACY ? take_kept(bytes, device) : NULL;
    if (!item) {
        if (!(item = malloc(sizeof *item)))
            return TOW_ERROR_OUT_OF_MEMORY;
        *item = (block){.bytes = bytes, .device = device, .first_user = {.native = native}};
    }
    tow_status status = prepare(item);
    if (status != TOW_OK) {
        free(item); /* its buffer, if it has one, may have uses that nobody knows of */
        return status;
    }
    pthread_mutex_lock(&lock);
    push(bucket(live, (uintptr_t)item->address), item);
    pthread_mutex_unlock(&lock);
    *out_address = item->address;
    return TOW_OK;
}

void tpy_allocator_give_back(void *address) {
    pthread_mutex_lock(&lock);
    block *item = unlink_at(find_live(address));
    bool keeps = item && item->bytes <= LARGEST_KEPT && item->first_user.native == TOW_NATIVE_LEGACY &&
                 !item->first_user.next;
    if (keeps) {
        push(bucket(kept, item->bytes + (size_t)item->device), item);
        kept_bytes += item->bytes;
    }
    bool is_full = kept_bytes > MOST_KEPT;
    pthread_mutex_unlock(&lock);
    if (item && !keeps)
        give_up(item);
    if (is_full)
        tpy_allocator_flush();
}

void *towpath_torch_allocate(size_t bytes, int device, void *stream) {
    void *address;
    tow_status status = tpy_allocator_take(bytes, device, stream, &address);
    if (status == TOW_OK)
        return address;
    /* PyTorch would take a null pointer for memory. It catches C++ exceptions, and its C++ library can throw
     * one. */
    char message[2 * TOW_TEXT_BYTES];
    snprintf(message, sizeof message, "CUDA %s in Towpath's allocator: %s", tow_status_text(status),
             tow_error_message());
    void *library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_NOLOAD);
    void (*throw_error)(const char *) = library ? dlsym(library, "_ZSt21__throw_runtime_errorPKc") : NULL;
    if (throw_error)
        throw_error(message);
    fprintf(stderr, "%s\n", message);
    return NULL;
}

void towpath_torch_free(void *address, size_t Py_UNUSED(bytes), int Py_UNUSED(device),
                        void *Py_UNUSED(stream)) {
    tpy_allocator_give_back(address);
}

void towpath_torch_record_stream(void *address, void *stream) {
    void *native = tpy_foreign_stream_at(0, stream).native;
    pthread_mutex_lock(&lock);
    block **link = find_live(address);
    user *last = *link ? &(*link)->first_user : NULL;
    while (last && last->native != native && last->next)
        last = last->next;
    if (last && last->native != native) {
        last->next = malloc(sizeof *last);
        if (last->next)
            *last->next = (user){.native = native};
        else
            unlink_at(link); /* so that it is never reused */
    }
    pthread_mutex_unlock(&lock);
}

void towpath_torch_reset(void) {
    tpy_allocator_flush();
    tow_runtime_info runtime = {.size = sizeof runtime};
    if (tow_runtime_query(NULL, &runtime) == TOW_OK)
        for (uint32_t i = 0; i < runtime.device_count; i++)
            (void)tow_pool_trim(NULL, TOW_MEMORY_DEVICE, runtime.devices[i], 0);
}
