/* Sorting CUDA's memory into kinds, from one query. */
#include "backend/cuda/api.h"

typedef struct answers {
    CUcontext context;
    unsigned memory_type;
    CUdeviceptr device_address;
    unsigned is_managed;
    int ordinal;
    CUdeviceptr base;
    size_t bytes;
    CUmemoryPool pool;
    unsigned access;
} answers;

static tow__pointer_kind kind_of(const answers *found) {
    if (found->is_managed)
        return TOW__POINTER_MANAGED;
    if (found->memory_type == CU_MEMORYTYPE_HOST)
        return TOW__POINTER_PINNED;
    if (found->memory_type != CU_MEMORYTYPE_DEVICE)
        return TOW__POINTER_PAGEABLE;
    if (found->pool)
        return TOW__POINTER_POOL;
    return found->context ? TOW__POINTER_PLAIN : TOW__POINTER_MAPPED;
}

tow__code tow__cuda_describe_pointer(const void *address, tow__pointer *pointer, void **out_context) {
    answers found = {0};
    CUpointer_attribute questions[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
    };
    void *slots[] = {(void *)&found.context, &found.memory_type,  &found.device_address,
                     &found.is_managed,      &found.ordinal,      &found.base,
                     &found.bytes,           (void *)&found.pool, &found.access};
    CUresult code =
        tow__cuda.cuPointerGetAttributes(sizeof slots / sizeof *slots, questions, slots, (uintptr_t)address);

    *pointer = (tow__pointer){.kind = kind_of(&found), .device = -1};
    if (code != CUDA_SUCCESS || pointer->kind == TOW__POINTER_PAGEABLE)
        return code;
    bool is_pinned = pointer->kind == TOW__POINTER_PINNED;
    pointer->device = is_pinned ? -1 : found.ordinal;
    pointer->pool = pointer->kind == TOW__POINTER_POOL ? found.pool : NULL;
    pointer->device_address = is_pinned ? (void *)(uintptr_t)found.device_address : (void *)address;
    pointer->base = (void *)(uintptr_t)found.base;
    pointer->bytes = found.bytes;
    pointer->is_read_only = is_pinned && found.access == CU_MEM_ACCESS_FLAGS_PROT_READ;
    *out_context = found.context;
    return CUDA_SUCCESS;
}

/* A graph's allocation looks like a mapping to which nobody has access, but has no handle behind it. Its own
 * device reaches it. */
static tow__code access_if_graph_owns(int32_t gpu, const void *address, tow_access *out_access) {
    CUmemGenericAllocationHandle handle;
    CUresult code = tow__cuda.cuMemRetainAllocationHandle(&handle, (void *)address);
    if (code == CUDA_SUCCESS)
        return tow__cuda.cuMemRelease(handle);
    if (code != CUDA_ERROR_INVALID_VALUE && code != CUDA_ERROR_NOT_SUPPORTED)
        return code;
    tow__pointer pointer;
    void *context;
    code = tow__cuda_describe_pointer(address, &pointer, &context);
    if (code == CUDA_SUCCESS && pointer.device == gpu)
        *out_access = TOW_WRITE;
    return code;
}

static tow__code find_end_of_mapping(const void *address, uint64_t *out_end) {
    unsigned memory_type = 0;
    CUdeviceptr base = 0;
    size_t bytes = 0;
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                                       CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    void *slots[] = {&memory_type, &base, &bytes};
    CUresult code =
        tow__cuda.cuPointerGetAttributes(sizeof slots / sizeof *slots, questions, slots, (uintptr_t)address);
    *out_end = memory_type == 0 ? 0 : base + bytes > (uintptr_t)address ? base + bytes : UINT64_MAX;
    return code;
}

tow__code tow__cuda_mapped_access(int32_t gpu, const void *address, tow__mapping *out_mapping) {
    CUresult code = find_end_of_mapping(address, &out_mapping->end);
    if (code != CUDA_SUCCESS || out_mapping->end == 0)
        return code;
    unsigned long long flags = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu};
    code = tow__cuda.cuMemGetAccess(&flags, &location, (uintptr_t)address);
    if (code != CUDA_SUCCESS)
        return code;
    if (flags == CU_MEM_ACCESS_FLAGS_PROT_NONE)
        return access_if_graph_owns(gpu, address, &out_mapping->access);
    out_mapping->access = flags == CU_MEM_ACCESS_FLAGS_PROT_READ ? TOW_READ : TOW_WRITE;
    return CUDA_SUCCESS;
}
