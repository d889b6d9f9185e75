/* CUDA's driver API under NVIDIA's names, declared from the lists in abi.h and loaded at run time. */
#ifndef TOWPATH_BACKEND_CUDA_API_H
#define TOWPATH_BACKEND_CUDA_API_H

#include "backend/cuda/abi.h"
#include "backend/driver.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define TOW__CUDA_DECLARE_HANDLE(name) typedef struct name##_opaque *name;
#define TOW__CUDA_DECLARE_SCALAR(name, type) typedef type name;
#define TOW__CUDA_DECLARE_CONSTANT(name, value) name = (value),
#define TOW__CUDA_DECLARE_SYMBOL(name, ...) CUresult (*name)(__VA_ARGS__);

TOW__CUDA_HANDLES(TOW__CUDA_DECLARE_HANDLE)
TOW__CUDA_SCALARS(TOW__CUDA_DECLARE_SCALAR)
enum {
    TOW__CUDA_CONSTANTS(TOW__CUDA_DECLARE_CONSTANT)
};

typedef void (*CUhostFn)(void *);
typedef tow__cuda_location CUmemLocation;
typedef tow__cuda_access CUmemAccessDesc;
typedef tow__cuda_pool_properties CUmemPoolProps;
typedef tow__cuda_copy_2d CUDA_MEMCPY2D;

typedef struct tow__cuda_api {
    TOW__CUDA_SYMBOLS(TOW__CUDA_DECLARE_SYMBOL)
    TOW__CUDA_OPTIONAL_SYMBOLS(TOW__CUDA_DECLARE_SYMBOL)
} tow__cuda_api;

/* Both are complete once tow__cuda_load() has succeeded. */
extern tow__cuda_api tow__cuda;
extern CUdevice tow__cuda_devices[TOW_MAX_DEVICES];

/* The entries of the same names in tow__driver. */
tow_status tow__cuda_load(uint32_t *out_version, int32_t *out_gpu_count);
void tow__cuda_list_targets(char *text, size_t capacity);
tow__outcome tow__cuda_classify(tow__code code);
void tow__cuda_explain(tow__code code, char *text, size_t capacity);
tow__code tow__cuda_describe_device(int32_t gpu, tow__device *device);
tow__code tow__cuda_describe_pointer(const void *address, tow__pointer *pointer, void **out_context);
tow__code tow__cuda_mapped_access(int32_t gpu, const void *address, tow__mapping *out_mapping);

#endif
