/* Our declarations of CUDA's ABI against NVIDIA's header. The compiler does the checking. */
#include "support/check.h"

#ifndef HAVE_CUDA_HEADER

int main(void) {
    test_skip("no cuda.h of version 13 or later was found when the build was configured");
}

#else

/* With this, cuda.h declares each function under the name that it is exported by, old versions included. */
#define __CUDA_API_VERSION_INTERNAL /* NOLINT(bugprone-reserved-identifier) */
#include "backend/cuda/abi.h"
#include "same_abi.h"

#include <cuda.h>

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression) */
#define SAME_SYMBOL(name, ...) SAME_TYPE(name, CUresult(__VA_ARGS__))

TOW__CUDA_SYMBOLS(SAME_SYMBOL)
TOW__CUDA_OPTIONAL_SYMBOLS(SAME_SYMBOL)
TOW__CUDA_HANDLES(SAME_HANDLE)
TOW__CUDA_SCALARS(SAME_SCALAR)
TOW__CUDA_CONSTANTS(SAME_CONSTANT)

SAME_SIZE(tow__cuda_location, CUmemLocation);
SAME_FIELD(tow__cuda_location, CUmemLocation, type);
SAME_FIELD(tow__cuda_location, CUmemLocation, id);

SAME_SIZE(tow__cuda_access, CUmemAccessDesc);
SAME_FIELD(tow__cuda_access, CUmemAccessDesc, location);
SAME_FIELD(tow__cuda_access, CUmemAccessDesc, flags);

SAME_SIZE(tow__cuda_pool_properties, CUmemPoolProps);
SAME_FIELD(tow__cuda_pool_properties, CUmemPoolProps, allocType);
SAME_FIELD(tow__cuda_pool_properties, CUmemPoolProps, handleTypes);
SAME_FIELD(tow__cuda_pool_properties, CUmemPoolProps, location);
SAME_FIELD(tow__cuda_pool_properties, CUmemPoolProps, win32SecurityAttributes);

SAME_SIZE(tow__cuda_copy_2d, CUDA_MEMCPY2D);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcXInBytes);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcY);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcMemoryType);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcHost);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcDevice);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcArray);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, srcPitch);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstXInBytes);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstY);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstMemoryType);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstHost);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstDevice);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstArray);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, dstPitch);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, WidthInBytes);
SAME_FIELD(tow__cuda_copy_2d, CUDA_MEMCPY2D, Height);

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

int main(void) {
    CHECK((void *)CU_STREAM_LEGACY == TOW_NATIVE_LEGACY);
    CHECK((void *)CU_STREAM_PER_THREAD == TOW_NATIVE_PER_THREAD);
    return 0;
}

#endif
