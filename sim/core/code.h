/* What a simulated call returns. CUDA and HIP give these errors the same numbers. */
#ifndef SIM_CORE_CODE_H
#define SIM_CORE_CODE_H

/* X(name without CUDA's prefix, value, meaning) */
#define SIM_ERRORS(X)                                                                     \
    X(INVALID_VALUE, 1, "invalid argument")                                               \
    X(OUT_OF_MEMORY, 2, "out of memory")                                                  \
    X(NOT_INITIALIZED, 3, "the driver is not started")                                    \
    X(DEINITIALIZED, 4, "the driver has shut down")                                       \
    X(NO_DEVICE, 100, "no device")                                                        \
    X(INVALID_DEVICE, 101, "invalid device")                                              \
    X(INVALID_IMAGE, 200, "invalid device code")                                          \
    X(INVALID_CONTEXT, 201, "invalid context")                                            \
    X(PEER_ACCESS_UNSUPPORTED, 217, "these devices cannot be peers")                      \
    X(INVALID_PTX, 218, "the PTX is damaged")                                             \
    X(JIT_COMPILATION_DISABLED, 223, "compiling PTX is switched off")                     \
    X(FILE_NOT_FOUND, 301, "the file cannot be read")                                     \
    X(INVALID_HANDLE, 400, "invalid handle")                                              \
    X(ILLEGAL_STATE, 401, "not allowed in this state")                                    \
    X(NOT_FOUND, 500, "not found")                                                        \
    X(NOT_READY, 600, "not ready")                                                        \
    X(ILLEGAL_ADDRESS, 700, "illegal memory access")                                      \
    X(LAUNCH_OUT_OF_RESOURCES, 701, "the launch needs more than a multiprocessor has")    \
    X(LAUNCH_TIMEOUT, 702, "a kernel can never end")                                      \
    X(PEER_ACCESS_ALREADY_ENABLED, 704, "peer access is already enabled")                 \
    X(PEER_ACCESS_NOT_ENABLED, 705, "peer access is not enabled")                         \
    X(CONTEXT_IS_DESTROYED, 709, "the context is destroyed")                              \
    X(ASSERT, 710, "an assertion in a kernel failed")                                     \
    X(TOO_MANY_PEERS, 711, "the device has too many peers")                               \
    X(HOST_MEMORY_ALREADY_REGISTERED, 712, "the memory is already registered")            \
    X(HOST_MEMORY_NOT_REGISTERED, 713, "the memory is not registered")                    \
    X(HARDWARE_STACK_ERROR, 714, "a kernel overflowed its stack")                         \
    X(ILLEGAL_INSTRUCTION, 715, "illegal instruction")                                    \
    X(MISALIGNED_ADDRESS, 716, "misaligned address")                                      \
    X(INVALID_PC, 718, "a kernel called something that is no function")                   \
    X(LAUNCH_FAILED, 719, "a kernel failed")                                              \
    X(COOPERATIVE_LAUNCH_TOO_LARGE, 720, "a cooperative grid does not fit on the device") \
    X(NOT_PERMITTED, 800, "not permitted")                                                \
    X(NOT_SUPPORTED, 801, "not supported")                                                \
    X(STREAM_CAPTURE_UNSUPPORTED, 900, "not allowed during a capture")                    \
    X(STREAM_CAPTURE_INVALIDATED, 901, "the capture was invalidated")                     \
    X(STREAM_CAPTURE_MERGE, 902, "two captures would merge")                              \
    X(STREAM_CAPTURE_UNMATCHED, 903, "the capture began on another stream")               \
    X(STREAM_CAPTURE_UNJOINED, 904, "a stream has not rejoined the capture")              \
    X(STREAM_CAPTURE_ISOLATION, 905, "a dependency would cross a capture's edge")         \
    X(STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream would depend on a capture")        \
    X(CAPTURED_EVENT, 907, "the event was recorded in a capture")                         \
    X(STREAM_CAPTURE_WRONG_THREAD, 908, "the capture began on another thread")            \
    X(GRAPH_EXEC_UPDATE_FAILURE, 910, "the executable graph cannot be updated so")        \
    X(INVALID_CLUSTER_SIZE, 912, "invalid cluster size")                                  \
    X(UNKNOWN, 999, "unknown error")

#define SIM_ERROR_ENUMERATOR(name, value, meaning) SIM_##name = (value),
enum {
    SIM_OK = 0,
    SIM_ERRORS(SIM_ERROR_ENUMERATOR)
};

typedef int sim_code;

#define SIM_TRY(expression)            \
    do {                               \
        sim_code tried = (expression); \
        if (tried != SIM_OK)           \
            return tried;              \
    } while (0)

#endif
