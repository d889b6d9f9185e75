/* The part of HIP's ABI that we use, as lists. api.h turns them into declarations, and a test turns them into
 * assertions against AMD's headers, so this file declares no name of AMD's. What ROCm 5.2's headers lack, or
 * have in an older form, is listed apart. */
#ifndef TOWPATH_BACKEND_HIP_ABI_H
#define TOWPATH_BACKEND_HIP_ABI_H

#include <stddef.h>

/* Exported names that return a hipError_t, each of one fixed signature from ROCm 6.0. */
#define TOW__HIP_SYMBOLS(X)                                                                                  \
    X(hipRuntimeGetVersion, int *)                                                                           \
    X(hipGetLastError, void)                                                                                 \
    X(hipPeekAtLastError, void)                                                                              \
    X(hipGetDeviceCount, int *)                                                                              \
    X(hipGetDevice, int *)                                                                                   \
    X(hipSetDevice, int)                                                                                     \
    X(hipDeviceSynchronize, void)                                                                            \
    X(hipDeviceCanAccessPeer, int *, int, int)                                                               \
    X(hipDeviceEnablePeerAccess, int, unsigned)                                                              \
    X(hipDeviceDisablePeerAccess, int)                                                                       \
    X(hipModuleLoadData, hipModule_t *, const void *)                                                        \
    X(hipModuleGetFunction, hipFunction_t *, hipModule_t, const char *)                                      \
    X(hipModuleUnload, hipModule_t)                                                                          \
    X(hipModuleLaunchKernel, hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, hipStream_t, void **, void **)                                                               \
    X(hipStreamCreateWithPriority, hipStream_t *, unsigned, int)                                             \
    X(hipStreamDestroy, hipStream_t)                                                                         \
    X(hipStreamQuery, hipStream_t)                                                                           \
    X(hipStreamSynchronize, hipStream_t)                                                                     \
    X(hipStreamWaitEvent, hipStream_t, hipEvent_t, unsigned)                                                 \
    X(hipStreamGetCaptureInfo_v2, hipStream_t, hipStreamCaptureStatus *, unsigned long long *, hipGraph_t *, \
      const hipGraphNode_t **, size_t *)                                                                     \
    X(hipThreadExchangeStreamCaptureMode, hipStreamCaptureMode *)                                            \
    X(hipEventCreateWithFlags, hipEvent_t *, unsigned)                                                       \
    X(hipEventDestroy, hipEvent_t)                                                                           \
    X(hipEventRecord, hipEvent_t, hipStream_t)                                                               \
    X(hipEventQuery, hipEvent_t)                                                                             \
    X(hipEventSynchronize, hipEvent_t)                                                                       \
    X(hipMemGetInfo, size_t *, size_t *)                                                                     \
    X(hipMalloc, void **, size_t)                                                                            \
    X(hipFree, void *)                                                                                       \
    X(hipHostMalloc, void **, size_t, unsigned)                                                              \
    X(hipHostFree, void *)                                                                                   \
    X(hipHostRegister, void *, size_t, unsigned)                                                             \
    X(hipHostUnregister, void *)                                                                             \
    X(hipPointerGetAttributes, hipPointerAttribute_t *, const void *)                                        \
    X(hipPointerGetAttribute, void *, hipPointer_attribute, void *)                                          \
    X(hipMemGetAddressRange, void **, size_t *, void *)                                                      \
    X(hipMemGetAccess, unsigned long long *, const hipMemLocation *, void *)                                 \
    X(hipMemcpyAsync, void *, const void *, size_t, hipMemcpyKind, hipStream_t)                              \
    X(hipMemcpyPeerAsync, void *, int, const void *, int, size_t, hipStream_t)                               \
    X(hipMemcpy2DAsync, void *, size_t, const void *, size_t, size_t, size_t, hipMemcpyKind, hipStream_t)

/* Plain hipGetDeviceProperties is still exported, and fills ROCm 5's structure. */
#define TOW__HIP_SYMBOLS_OF_6(X)                                                       \
    X(hipGetDevicePropertiesR0600, hipDeviceProp_t *, int)                             \
    X(hipStreamGetDevice, hipStream_t, int *)                                          \
    X(hipLaunchHostFunc, hipStream_t, hipHostFn_t, void *)                             \
    X(hipUserObjectCreate, hipUserObject_t *, void *, hipHostFn_t, unsigned, unsigned) \
    X(hipUserObjectRelease, hipUserObject_t, unsigned)                                 \
    X(hipGraphRetainUserObject, hipGraph_t, hipUserObject_t, unsigned, unsigned)

#define TOW__HIP_SYMBOLS_OF_7_1(X) X(hipStreamGetId, hipStream_t, unsigned long long *)

/* These take a hipError_t, and return text. */
#define TOW__HIP_TEXT_SYMBOLS(X) X(hipGetErrorName) X(hipGetErrorString)

#define TOW__HIP_HANDLES(X) \
    X(hipModule_t)          \
    X(hipFunction_t)        \
    X(hipStream_t)          \
    X(hipEvent_t)           \
    X(hipGraph_t)           \
    X(hipGraphNode_t)

#define TOW__HIP_HANDLES_OF_6(X) X(hipUserObject_t)

/* Each is passed as an int. */
#define TOW__HIP_ENUMERATIONS(X) \
    X(hipError_t)                \
    X(hipMemcpyKind)             \
    X(hipPointer_attribute)      \
    X(hipStreamCaptureMode)      \
    X(hipStreamCaptureStatus)

#define TOW__HIP_CONSTANTS(X)                   \
    X(hipSuccess, 0)                            \
    X(hipErrorInvalidValue, 1)                  \
    X(hipErrorOutOfMemory, 2)                   \
    X(hipErrorDeinitialized, 4)                 \
    X(hipErrorInvalidPitchValue, 12)            \
    X(hipErrorNoDevice, 100)                    \
    X(hipErrorInvalidImage, 200)                \
    X(hipErrorNoBinaryForGpu, 209)              \
    X(hipErrorECCNotCorrectable, 214)           \
    X(hipErrorPeerAccessUnsupported, 217)       \
    X(hipErrorInvalidKernelFile, 218)           \
    X(hipErrorSharedObjectInitFailed, 303)      \
    X(hipErrorInvalidHandle, 400)               \
    X(hipErrorNotReady, 600)                    \
    X(hipErrorIllegalAddress, 700)              \
    X(hipErrorLaunchTimeOut, 702)               \
    X(hipErrorPeerAccessAlreadyEnabled, 704)    \
    X(hipErrorPeerAccessNotEnabled, 705)        \
    X(hipErrorContextIsDestroyed, 709)          \
    X(hipErrorAssert, 710)                      \
    X(hipErrorHostMemoryAlreadyRegistered, 712) \
    X(hipErrorLaunchFailure, 719)               \
    X(hipErrorNotSupported, 801)                \
    X(hipErrorStreamCaptureUnsupported, 900)    \
    X(hipErrorStreamCaptureWrongThread, 908)    \
    X(hipMemcpyDefault, 4)                      \
    X(hipStreamCaptureModeRelaxed, 2)           \
    X(hipStreamCaptureStatusActive, 1)          \
    X(hipStreamCaptureStatusInvalidated, 2)     \
    X(hipMemLocationTypeDevice, 1)              \
    X(hipMemAccessFlagsProtNone, 0)             \
    X(hipMemAccessFlagsProtRead, 1)             \
    X(HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)

/* ROCm 5 numbers the types of memory from 0. */
#define TOW__HIP_CONSTANTS_OF_6(X)      \
    X(hipMemoryTypeHost, 1)             \
    X(hipMemoryTypeDevice, 2)           \
    X(hipUserObjectNoDestructorSync, 1) \
    X(hipGraphUserObjectMove, 1)

/* Unsigned, since some do not fit an enumeration. */
#define TOW__HIP_FLAGS(X)                  \
    X(hipStreamNonBlocking, 0x1)           \
    X(hipEventDisableTiming, 0x2)          \
    X(hipEventReleaseToSystem, 0x80000000) \
    X(hipHostMallocPortable, 0x1)          \
    X(hipHostMallocMapped, 0x2)            \
    X(hipHostMallocCoherent, 0x40000000)   \
    X(hipHostRegisterPortable, 0x1)        \
    X(hipHostRegisterMapped, 0x2)

/* Structures keep AMD's field names, so that the test can compare them one by one. */
typedef struct tow__hip_location {
    int type;
    int id;
} tow__hip_location;

typedef struct tow__hip_pointer_attributes {
    int type;
    int device;
    void *devicePointer;
    void *hostPointer;
    int isManaged;
    unsigned allocationFlags;
} tow__hip_pointer_attributes;

/* hipDeviceProp_tR0600, with what we do not read left unnamed. */
typedef struct tow__hip_properties {
    char name[256];
    char skipped_1[32];
    size_t totalGlobalMem;
    size_t sharedMemPerBlock;
    char skipped_2[8];
    size_t memPitch;
    char skipped_3[68];
    int multiProcessorCount;
    char skipped_4[224];
    int l2CacheSize;
    char skipped_5[540];
    char gcnArchName[256];
    char skipped_6[56];
} tow__hip_properties;

#endif
