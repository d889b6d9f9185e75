/* Sorting HIP's memory into kinds. HIP does not say which pool a block is from, so pool memory counts as
 * plain. */
#include "backend/hip/api.h"

/* The query is an error for any memory but a mapping. */
tow__code tow__hip_mapped_access(int32_t gpu, const void *address, tow__mapping *out_mapping) {
    unsigned long long flags = hipMemAccessFlagsProtNone;
    hipMemLocation location = {.type = hipMemLocationTypeDevice, .id = gpu};
    hipError_t code = TOW__HIP(hipMemGetAccess, &flags, &location, (void *)address);
    if (code != hipSuccess)
        return code == hipErrorInvalidValue || code == hipErrorNotSupported ? hipSuccess : code;
    if (flags != hipMemAccessFlagsProtNone)
        out_mapping->access = flags == hipMemAccessFlagsProtRead ? TOW_READ : TOW_WRITE;
    void *base = NULL;
    size_t bytes = 0;
    code = TOW__HIP(hipMemGetAddressRange, &base, &bytes, (void *)address);
    uint64_t end = (uintptr_t)base + bytes;
    out_mapping->end = code == hipSuccess && end > (uintptr_t)address ? end : UINT64_MAX;
    return hipSuccess;
}

/* The attribute for a range's size has only 32 bits, so it is not used. */
static tow__code find_range(const void *address, tow__pointer *pointer) {
    size_t bytes = 0;
    hipError_t code = TOW__HIP(hipMemGetAddressRange, &pointer->base, &bytes, (void *)address);
    pointer->bytes = bytes;
    return code;
}

/* Registered memory has two addresses, and only the attribute gives the start of the host's. */
static tow__code describe_pinned(const void *address, const hipPointerAttribute_t *found,
                                 tow__pointer *pointer) {
    char *start = NULL;
    *pointer =
        (tow__pointer){.kind = TOW__POINTER_PINNED, .device = -1, .device_address = found->devicePointer};
    hipError_t code = find_range(address, pointer);
    if (code == hipSuccess)
        code = TOW__HIP(hipPointerGetAttribute, (void *)&start, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        (void *)address);
    if (code == hipSuccess)
        pointer->base = (char *)address - ((char *)found->hostPointer - start);
    return code;
}

static tow__code describe_device_memory(const void *address, const hipPointerAttribute_t *found,
                                        tow__pointer *pointer) {
    *pointer = (tow__pointer){
        .kind = found->isManaged ? TOW__POINTER_MANAGED : TOW__POINTER_PLAIN,
        .device = found->device,
        .device_address = (void *)address,
    };
    tow__mapping mapping = {0};
    hipError_t code =
        found->isManaged ? hipSuccess : tow__hip_mapped_access(found->device, address, &mapping);
    if (code != hipSuccess || !mapping.end)
        return code == hipSuccess ? find_range(address, pointer) : code;
    /* HIP's range would be one piece of the mapping, and an array may span many. */
    pointer->kind = TOW__POINTER_MAPPED;
    pointer->base = (void *)address;
    return hipSuccess;
}

tow__code tow__hip_describe_pointer(const void *address, tow__pointer *pointer, void **out_context) {
    (void)out_context;
    *pointer = (tow__pointer){.kind = TOW__POINTER_PAGEABLE, .device = -1};
    hipPointerAttribute_t found = {0};
    hipError_t code = TOW__HIP(hipPointerGetAttributes, &found, address);
    /* Early releases of ROCm 6 still call an unknown address an error. */
    if (code != hipSuccess)
        return code == hipErrorInvalidValue ? hipSuccess : code;
    if (found.isManaged || found.type == hipMemoryTypeDevice)
        return describe_device_memory(address, &found, pointer);
    return found.type == hipMemoryTypeHost ? describe_pinned(address, &found, pointer) : hipSuccess;
}
