/* What differs between NVIDIA, AMD and the host. A kernel is a list of phases with a barrier between them,
 * and keeps nothing in a thread across one, so on the host a phase is a loop over the block's threads. */
#ifndef TOW_KERNELS_PORTABLE_H
#define TOW_KERNELS_PORTABLE_H

#include "kernels/divide.h"
#include "kernels/host.h"

#define INLINE static inline __attribute__((always_inline))

#if defined(__CUDA_ARCH__)
#define NVIDIA_ARCHITECTURE __CUDA_ARCH__
#else
#define NVIDIA_ARCHITECTURE 0
#endif

/* Sixteen bytes: the widest access. */
typedef uint32_t chunk __attribute__((vector_size(16), may_alias));
typedef uint64_t any64 __attribute__((may_alias));
typedef uint32_t any32 __attribute__((may_alias));
typedef uint16_t any16 __attribute__((may_alias));

#if defined(__NVPTX__) || defined(__AMDGCN__)

#define SHARED __attribute__((address_space(3)))
#define SHARED_VARIABLE(type, name) static SHARED type name __attribute__((loader_uninitialized))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a type */
#define GLOBAL(type, address, write) (*(__attribute__((address_space(1))) type *)(address))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

#define PHASE(threads, call)                    \
    do {                                        \
        const uint32_t thread = THREAD_INDEX(); \
        call;                                   \
    } while (0)

#if defined(__NVPTX__)
#define KERNEL_ATTRIBUTES(threads) __attribute__((nvptx_kernel))
#define THREAD_INDEX() ((uint32_t)__nvvm_read_ptx_sreg_tid_x())
#define BLOCK_INDEX() ((uint32_t)__nvvm_read_ptx_sreg_ctaid_x())
#define BARRIER() __nvvm_bar_sync(0)
#else
#define KERNEL_ATTRIBUTES(threads) __attribute__((amdgpu_kernel, visibility("protected")))
#define THREAD_INDEX() __builtin_amdgcn_workitem_id_x()
#define BLOCK_INDEX() __builtin_amdgcn_workgroup_id_x()
#define BARRIER()                                              \
    do {                                                       \
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
        __builtin_amdgcn_s_barrier();                          \
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); \
    } while (0)
#endif

#else

#define SHARED
#define SHARED_VARIABLE(type, name) static _Thread_local type name
#define GLOBAL(type, address, write) (*(type *)tow__kernel_memory(address, sizeof(type), write))
#define UNROLLED
#define ROLLED
#define BARRIER() ((void)0)

#define PHASE(threads, call)                                \
    for (uint32_t thread = 0; thread < (threads); thread++) \
    call

#endif

/* Reads `width` bytes (1, 2, 4, 8 or 16) into the low end of a chunk. */
INLINE chunk load_unit(uint64_t address, uint32_t width) {
    if (width == 16)
        return GLOBAL(chunk, address, false);
    if (width == 8) {
        uint64_t value = GLOBAL(any64, address, false);
        return (chunk){(uint32_t)value, (uint32_t)(value >> 32)};
    }
    if (width == 4)
        return (chunk){GLOBAL(any32, address, false)};
    if (width == 2)
        return (chunk){GLOBAL(any16, address, false)};
    return (chunk){GLOBAL(uint8_t, address, false)};
}

INLINE void store_unit(uint64_t address, uint32_t width, chunk value) {
    if (width == 16)
        GLOBAL(chunk, address, true) = value;
    else if (width == 8)
        GLOBAL(any64, address, true) = value[0] | (uint64_t)value[1] << 32;
    else if (width == 4)
        GLOBAL(any32, address, true) = value[0];
    else if (width == 2)
        GLOBAL(any16, address, true) = (uint16_t)value[0];
    else
        GLOBAL(uint8_t, address, true) = (uint8_t)value[0];
}

INLINE chunk load_shared_unit(SHARED const uint8_t *at, uint32_t width) {
    if (width == 16)
        return *(SHARED const chunk *)at;
    if (width == 8) {
        uint64_t value = *(SHARED const any64 *)at;
        return (chunk){(uint32_t)value, (uint32_t)(value >> 32)};
    }
    if (width == 4)
        return (chunk){*(SHARED const any32 *)at};
    if (width == 2)
        return (chunk){*(SHARED const any16 *)at};
    return (chunk){*at};
}

/* Reads a chunk, and asks the cache for the rest of its 128-byte line: worth 0.04 of the dense rate on an
 * H200 when source rows are unaligned, and free when they are not. */
INLINE chunk load_chunk_of_line(uint64_t address) {
#if defined(__NVPTX__)
    uint32_t a, b, c, d;
    __asm__("ld.global.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
            : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
            : "l"(address));
    return (chunk){a, b, c, d};
#else
    return load_unit(address, 16);
#endif
}

/* Starts to copy a chunk straight to shared memory, as above but past the registers and the first-level
 * cache, whose size otherwise limits the loads in flight. await_chunks() ends a thread's copies. */
#if NVIDIA_ARCHITECTURE >= 800
#define HAS_ASYNC_COPIES true

INLINE void fetch_chunk(SHARED uint8_t *to, uint64_t address) {
    __asm__ volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;"
                     :
                     : "r"((uint32_t)(uintptr_t)to), "l"(address)
                     : "memory");
}

INLINE void await_chunks(void) {
    __asm__ volatile("cp.async.wait_all;" : : : "memory");
}
#else
#define HAS_ASYNC_COPIES false

INLINE void fetch_chunk(SHARED uint8_t *to, uint64_t address) {
    *(SHARED chunk *)to = load_unit(address, 16);
}

INLINE void await_chunks(void) {
}
#endif

/* A hint that reads nothing. */
INLINE void prefetch(uint64_t address) {
#if defined(__NVPTX__)
    __asm__ volatile("prefetch.global.L2 [%0];" : : "l"(address));
#else
    (void)address;
#endif
}

/* The low word of high:low shifted right by `bits`, which is below 32. */
INLINE uint32_t funnel_right(uint32_t low, uint32_t high, uint32_t bits) {
#if defined(__NVPTX__)
    uint32_t word;
    __asm__("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(bits));
    return word;
#else
    return (uint32_t)(((uint64_t)high << 32 | low) >> bits);
#endif
}

/* The sixteen bytes at any `offset` of shared memory. Reads up to four more, and wraps by `offset_mask`. */
INLINE chunk load_shared_unaligned(SHARED const uint8_t *bytes, uint32_t offset, uint32_t offset_mask) {
    uint32_t words[5];
    UNROLLED
    for (uint32_t i = 0; i < 5; i++)
        words[i] = *(SHARED const any32 *)(bytes + ((offset + 4 * i) & offset_mask & ~3U));
    chunk value;
    UNROLLED
    for (uint32_t i = 0; i < 4; i++)
        value[i] = funnel_right(words[i], words[i + 1], offset % 4 * 8);
    return value;
}

#endif
