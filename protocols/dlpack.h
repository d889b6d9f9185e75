/* The part of DLPack 1.x's ABI that Towpath uses, under names that can stand beside the real header's. */
#ifndef TOW_PROTOCOLS_DLPACK_H
#define TOW_PROTOCOLS_DLPACK_H

#include "towpath.h"

#include <stdbool.h>

enum {
    TOW__DLPACK_MAJOR = 1,
    TOW__DLPACK_MINOR = 0,
};

enum {
    TOW__DLPACK_CPU = 1,
    TOW__DLPACK_CUDA = 2,
    TOW__DLPACK_CUDA_HOST = 3,
    TOW__DLPACK_ROCM = 10,
    TOW__DLPACK_ROCM_HOST = 11,
    TOW__DLPACK_CUDA_MANAGED = 13,
};

enum {
    TOW__DLPACK_READ_ONLY = 1 << 0,
    TOW__DLPACK_IS_COPIED = 1 << 1,
};

typedef struct tow__dlpack_tensor {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t ndim;
    tow_dlpack_type dtype;
    int64_t *shape;
    int64_t *strides; /* in items; null for a dense, C-ordered tensor */
    uint64_t byte_offset;
} tow__dlpack_tensor;

/* False if it overflows. CuPy divides a negative stride as if it were unsigned, which multiplying so undoes.
 */
static inline bool tow__dlpack_stride_bytes(int64_t items, int64_t item_size, int64_t *out_bytes) {
    uint64_t wrapped;
    return !__builtin_mul_overflow(items, item_size, out_bytes) ||
           !__builtin_mul_overflow(items, item_size, &wrapped);
}

/* DLManagedTensorVersioned. */
typedef struct tow__dlpack_managed {
    uint32_t major;
    uint32_t minor;
    void *manager_ctx;
    void (*deleter)(struct tow__dlpack_managed *self);
    uint64_t flags;
    tow__dlpack_tensor tensor;
} tow__dlpack_managed;

/* A write to a producer's copy would be lost, so such a tensor is as read-only as one that says so. */
static inline bool tow__dlpack_is_writable(const tow__dlpack_managed *managed) {
    return !(managed->flags & (TOW__DLPACK_READ_ONLY | TOW__DLPACK_IS_COPIED));
}

/* DLManagedTensor, from before 1.0. */
typedef struct tow__dlpack_legacy {
    tow__dlpack_tensor tensor;
    void *manager_ctx;
    void (*deleter)(struct tow__dlpack_legacy *self);
} tow__dlpack_legacy;

/* DLPackExchangeAPI: what a Python type offers in place of __dlpack__(). A function that fails gives -1 and
 * sets a Python exception. */
typedef struct tow__dlpack_exchange {
    uint32_t major;
    uint32_t minor;
    const struct tow__dlpack_exchange *older;
    void *allocate;
    int (*export_object)(void *object, tow__dlpack_managed **out); /* orders nothing */
    void *import_tensor;
    int (*describe_object)(void *object, tow__dlpack_tensor *out); /* holds nothing; may be null */
    int (*current_stream)(int32_t device_type, int32_t device, void **out_stream);
} tow__dlpack_exchange;

#endif
