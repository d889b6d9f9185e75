// What these programs share. Each holds named cases, and runs the one that it is given, or all of them.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define GIVES(wanted, ...) gives(__VA_ARGS__, wanted, #__VA_ARGS__, __LINE__)
#define MUST(...) GIVES(cudaSuccess, __VA_ARGS__)

inline int failures;

inline void expect(bool holds, const char *what, int line) {
    if (!holds)
        fprintf(stderr, "line %d: it is not true that %s\n", line, what);
    failures += !holds;
}

inline void gives(cudaError_t found, cudaError_t wanted, const char *what, int line) {
    if (found != wanted)
        fprintf(stderr, "line %d: %s gave %s\n", line, what, cudaGetErrorName(found));
    failures += found != wanted;
    if (wanted != cudaSuccess)
        cudaGetLastError();
}

template <class T> T *on_device(size_t count) {
    T *items;
    MUST(cudaMalloc(&items, count * sizeof(T)));
    MUST(cudaMemset(items, 0, count * sizeof(T)));
    MUST(cudaDeviceSynchronize());
    return items;
}

template <class T> std::vector<T> download(const T *items, size_t count = 1) {
    std::vector<T> copy(count);
    MUST(cudaGetLastError());
    MUST(cudaDeviceSynchronize());
    MUST(cudaMemcpy(copy.data(), items, count * sizeof(T), cudaMemcpyDefault));
    return copy;
}

inline cudaStream_t new_stream() {
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

struct test_case {
    const char *name;
    void (*run)();
};

inline std::vector<test_case> cases;
inline bool is_fixed; // The case was named with the word "fixed" after it.

#define CASE(name)                                                         \
    static void name();                                                    \
    static const bool has_##name = (cases.push_back({#name, name}), true); \
    static void name()

int main(int argc, char **argv) {
    int ran = 0;
    is_fixed = argc > 2;
    for (const test_case &each : cases) {
        if (argc > 1 && strcmp(argv[1], each.name) != 0)
            continue;
        int before = failures;
        each.run();
        if (failures > before)
            fprintf(stderr, "%s failed\n", each.name);
        ran++;
    }
    return ran == 0 ? 2 : failures > 0 ? 3 : 0;
}
