/* The part of CUDA's driver ABI that we use, as lists. api.h turns them into declarations, and a test turns
 * them into assertions against NVIDIA's cuda.h, so this file declares no name of NVIDIA's. */
#ifndef TOWPATH_BACKEND_CUDA_ABI_H
#define TOWPATH_BACKEND_CUDA_ABI_H

#include <stddef.h>

/* Exported names, each of one fixed signature in every driver from 12.0. */
#define TOW__CUDA_SYMBOLS(X)                                                                            \
    X(cuInit, unsigned)                                                                                 \
    X(cuDriverGetVersion, int *)                                                                        \
    X(cuGetErrorName, CUresult, const char **)                                                          \
    X(cuGetErrorString, CUresult, const char **)                                                        \
    X(cuDeviceGetCount, int *)                                                                          \
    X(cuDeviceGet, CUdevice *, int)                                                                     \
    X(cuDeviceGetName, char *, int, CUdevice)                                                           \
    X(cuDeviceGetAttribute, int *, CUdevice_attribute, CUdevice)                                        \
    X(cuDeviceTotalMem_v2, size_t *, CUdevice)                                                          \
    X(cuDeviceCanAccessPeer, int *, CUdevice, CUdevice)                                                 \
    X(cuDeviceGetDefaultMemPool, CUmemoryPool *, CUdevice)                                              \
    X(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                                  \
    X(cuDevicePrimaryCtxRelease_v2, CUdevice)                                                           \
    X(cuCtxCreate_v2, CUcontext *, unsigned, CUdevice)                                                  \
    X(cuCtxDestroy_v2, CUcontext)                                                                       \
    X(cuCtxGetCurrent, CUcontext *)                                                                     \
    X(cuCtxPushCurrent_v2, CUcontext)                                                                   \
    X(cuCtxPopCurrent_v2, CUcontext *)                                                                  \
    X(cuCtxGetDevice, CUdevice *)                                                                       \
    X(cuCtxSynchronize, void)                                                                           \
    X(cuCtxEnablePeerAccess, CUcontext, unsigned)                                                       \
    X(cuCtxDisablePeerAccess, CUcontext)                                                                \
    X(cuModuleLoadDataEx, CUmodule *, const void *, unsigned, CUjit_option *, void **)                  \
    X(cuModuleGetFunction, CUfunction *, CUmodule, const char *)                                        \
    X(cuModuleUnload, CUmodule)                                                                         \
    X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      CUstream, void **, void **)                                                                       \
    X(cuLaunchHostFunc, CUstream, CUhostFn, void *)                                                     \
    X(cuStreamCreateWithPriority, CUstream *, unsigned, int)                                            \
    X(cuStreamDestroy_v2, CUstream)                                                                     \
    X(cuStreamGetCtx, CUstream, CUcontext *)                                                            \
    X(cuStreamGetId, CUstream, unsigned long long *)                                                    \
    X(cuStreamQuery, CUstream)                                                                          \
    X(cuStreamSynchronize, CUstream)                                                                    \
    X(cuStreamWaitEvent, CUstream, CUevent, unsigned)                                                   \
    X(cuStreamGetCaptureInfo_v2, CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,            \
      const CUgraphNode **, size_t *)                                                                   \
    X(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *)                                         \
    X(cuUserObjectCreate, CUuserObject *, void *, CUhostFn, unsigned, unsigned)                         \
    X(cuUserObjectRelease, CUuserObject, unsigned)                                                      \
    X(cuGraphRetainUserObject, CUgraph, CUuserObject, unsigned, unsigned)                               \
    X(cuEventCreate, CUevent *, unsigned)                                                               \
    X(cuEventDestroy_v2, CUevent)                                                                       \
    X(cuEventRecord, CUevent, CUstream)                                                                 \
    X(cuEventQuery, CUevent)                                                                            \
    X(cuEventSynchronize, CUevent)                                                                      \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                              \
    X(cuMemAlloc_v2, CUdeviceptr *, size_t)                                                             \
    X(cuMemFree_v2, CUdeviceptr)                                                                        \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                        \
    X(cuMemFreeHost, void *)                                                                            \
    X(cuMemHostRegister_v2, void *, size_t, unsigned)                                                   \
    X(cuMemHostUnregister, void *)                                                                      \
    X(cuPointerGetAttributes, unsigned, CUpointer_attribute *, void **, CUdeviceptr)                    \
    X(cuMemGetAccess, unsigned long long *, const CUmemLocation *, CUdeviceptr)                         \
    X(cuMemRetainAllocationHandle, CUmemGenericAllocationHandle *, void *)                              \
    X(cuMemRelease, CUmemGenericAllocationHandle)                                                       \
    X(cuMemPoolCreate, CUmemoryPool *, const CUmemPoolProps *)                                          \
    X(cuMemPoolDestroy, CUmemoryPool)                                                                   \
    X(cuMemPoolSetAttribute, CUmemoryPool, CUmemPool_attribute, void *)                                 \
    X(cuMemPoolTrimTo, CUmemoryPool, size_t)                                                            \
    X(cuMemPoolSetAccess, CUmemoryPool, const CUmemAccessDesc *, size_t)                                \
    X(cuMemPoolGetAccess, CUmemAccess_flags *, CUmemoryPool, CUmemLocation *)                           \
    X(cuMemAllocFromPoolAsync, CUdeviceptr *, size_t, CUmemoryPool, CUstream)                           \
    X(cuMemFreeAsync, CUdeviceptr, CUstream)                                                            \
    X(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream)                                        \
    X(cuMemcpyPeerAsync, CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)              \
    X(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D *, CUstream)

/* Those that only later drivers have. */
#define TOW__CUDA_OPTIONAL_SYMBOLS(X) X(cuStreamGetGreenCtx, CUstream, CUgreenCtx *)

#define TOW__CUDA_HANDLES(X) \
    X(CUcontext)             \
    X(CUgreenCtx)            \
    X(CUmodule)              \
    X(CUfunction)            \
    X(CUstream)              \
    X(CUevent)               \
    X(CUmemoryPool)          \
    X(CUgraph)               \
    X(CUgraphNode)           \
    X(CUuserObject)

/* NVIDIA's enumerations appear as the integers that they are passed as. */
#define TOW__CUDA_SCALARS(X)                            \
    X(CUresult, int)                                    \
    X(CUdevice, int)                                    \
    X(CUdeviceptr, unsigned long long)                  \
    X(CUmemGenericAllocationHandle, unsigned long long) \
    X(cuuint64_t, unsigned long long)                   \
    X(CUdevice_attribute, int)                          \
    X(CUjit_option, int)                                \
    X(CUstreamCaptureStatus, int)                       \
    X(CUstreamCaptureMode, int)                         \
    X(CUpointer_attribute, int)                         \
    X(CUmemPool_attribute, int)                         \
    X(CUmemAccess_flags, int)

#define TOW__CUDA_CONSTANTS(X)                              \
    X(CUDA_SUCCESS, 0)                                      \
    X(CUDA_ERROR_INVALID_VALUE, 1)                          \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                          \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                        \
    X(CUDA_ERROR_DEINITIALIZED, 4)                          \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                          \
    X(CUDA_ERROR_NO_DEVICE, 100)                            \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)                    \
    X(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217)              \
    X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)               \
    X(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)             \
    X(CUDA_ERROR_CONTAINED, 226)                            \
    X(CUDA_ERROR_INVALID_HANDLE, 400)                       \
    X(CUDA_ERROR_NOT_READY, 600)                            \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                      \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                       \
    X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)          \
    X(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, 705)              \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                 \
    X(CUDA_ERROR_ASSERT, 710)                               \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712)       \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                 \
    X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                  \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                   \
    X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                \
    X(CUDA_ERROR_INVALID_PC, 718)                           \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                        \
    X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                   \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                        \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)           \
    X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)          \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911)                      \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)   \
    X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11)                    \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)         \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)     \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)     \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)      \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                           \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                \
    X(CU_STREAM_NON_BLOCKING, 1)                            \
    X(CU_EVENT_DISABLE_TIMING, 2)                           \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                    \
    X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)                   \
    X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2)              \
    X(CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)                 \
    X(CU_GRAPH_USER_OBJECT_MOVE, 1)                         \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                          \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                         \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                       \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                      \
    X(CU_MEMHOSTREGISTER_READ_ONLY, 8)                      \
    X(CU_MEMORYTYPE_HOST, 1)                                \
    X(CU_MEMORYTYPE_DEVICE, 2)                              \
    X(CU_MEMORYTYPE_UNIFIED, 4)                             \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                      \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                  \
    X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)               \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                   \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)               \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)            \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                  \
    X(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, 16)                \
    X(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)              \
    X(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, 18)                \
    X(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, 19)           \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                       \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                     \
    X(CU_MEM_ACCESS_FLAGS_PROT_NONE, 0)                     \
    X(CU_MEM_ACCESS_FLAGS_PROT_READ, 1)                     \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                \
    X(CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 3) \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)

/* Structures keep NVIDIA's field names, so that the test can compare them one by one. */
typedef struct tow__cuda_location {
    int type;
    int id;
} tow__cuda_location;

typedef struct tow__cuda_access {
    tow__cuda_location location;
    int flags;
} tow__cuda_access;

typedef struct tow__cuda_pool_properties {
    int allocType;
    int handleTypes;
    tow__cuda_location location;
    void *win32SecurityAttributes;
    unsigned char zero[64]; /* later versions carve fields from this, all with 0 as their default */
} tow__cuda_pool_properties;

typedef struct tow__cuda_copy_2d {
    size_t srcXInBytes;
    size_t srcY;
    int srcMemoryType;
    const void *srcHost;
    unsigned long long srcDevice;
    void *srcArray;
    size_t srcPitch;
    size_t dstXInBytes;
    size_t dstY;
    int dstMemoryType;
    void *dstHost;
    unsigned long long dstDevice;
    void *dstArray;
    size_t dstPitch;
    size_t WidthInBytes;
    size_t Height;
} tow__cuda_copy_2d;

#endif
