/* HIP's runtime API under AMD's names, declared from the lists in abi.h and loaded at run time. */
#ifndef TOWPATH_BACKEND_HIP_API_H
#define TOWPATH_BACKEND_HIP_API_H

#include "backend/driver.h"
#include "backend/hip/abi.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): declarators */
#define TOW__HIP_DECLARE_HANDLE(name) typedef struct name##_opaque *name;
#define TOW__HIP_DECLARE_ENUMERATION(name) typedef int name;
#define TOW__HIP_DECLARE_CONSTANT(name, value) name = (value),
#define TOW__HIP_DECLARE_FLAG(name, value) static const unsigned name = (value);
#define TOW__HIP_DECLARE_SYMBOL(name, ...) hipError_t (*name)(__VA_ARGS__);
#define TOW__HIP_DECLARE_TEXT_SYMBOL(name) const char *(*name)(hipError_t);
/* NOLINTEND(bugprone-macro-parentheses) */

TOW__HIP_HANDLES(TOW__HIP_DECLARE_HANDLE)
TOW__HIP_HANDLES_OF_6(TOW__HIP_DECLARE_HANDLE)
TOW__HIP_ENUMERATIONS(TOW__HIP_DECLARE_ENUMERATION)
TOW__HIP_FLAGS(TOW__HIP_DECLARE_FLAG)
enum {
    TOW__HIP_CONSTANTS(TOW__HIP_DECLARE_CONSTANT) TOW__HIP_CONSTANTS_OF_6(TOW__HIP_DECLARE_CONSTANT)
};

typedef void (*hipHostFn_t)(void *);
typedef tow__hip_location hipMemLocation;
typedef tow__hip_pointer_attributes hipPointerAttribute_t;
typedef tow__hip_properties hipDeviceProp_t;

typedef struct tow__hip_api {
    TOW__HIP_SYMBOLS(TOW__HIP_DECLARE_SYMBOL)
    TOW__HIP_SYMBOLS_OF_6(TOW__HIP_DECLARE_SYMBOL)
    TOW__HIP_SYMBOLS_OF_7_1(TOW__HIP_DECLARE_SYMBOL) /* null in an older runtime */
    TOW__HIP_TEXT_SYMBOLS(TOW__HIP_DECLARE_TEXT_SYMBOL)
} tow__hip_api;

/* Complete once tow__hip_load() has succeeded. */
extern tow__hip_api tow__hip;

/* HIP keeps a thread's latest failure for hipGetLastError(), where the program would take ours for its own.
 * So every call goes through this. */
#define TOW__HIP(function, ...) tow__hip_forget_failure(tow__hip.function(__VA_ARGS__))

static inline hipError_t tow__hip_forget_failure(hipError_t code) {
    if (code != hipSuccess && tow__hip.hipPeekAtLastError() == code)
        tow__hip.hipGetLastError();
    return code;
}

/* Null if this build has none for the architecture ("gfx942"). */
const void *tow__hip_code_object(const char *architecture);

/* The entries of the same names in tow__driver. */
bool tow__hip_may_have_device(void);
tow_status tow__hip_load(uint32_t *out_version, int32_t *out_gpu_count);
void tow__hip_list_targets(char *text, size_t capacity);
tow__outcome tow__hip_classify(tow__code code);
void tow__hip_explain(tow__code code, char *text, size_t capacity);
tow__code tow__hip_describe_device(int32_t gpu, tow__device *device);
tow__code tow__hip_describe_pointer(const void *address, tow__pointer *pointer, void **out_context);
tow__code tow__hip_mapped_access(int32_t gpu, const void *address, tow__mapping *out_mapping);

#endif
