// The job that both programs do. In each round, device 0 makes a frame. A second stream of that device adds
// it to a total, while device 1 takes a copy of it and the first stream keeps a preview. The frame is then
// freed, and its memory goes to the next round's.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int items = 4096, threads = 256, rounds = 4;

inline void must(cudaError_t result) {
    if (result == cudaSuccess)
        return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(result));
    std::exit(2);
}

static __global__ void make_frame(int *frame, int round) {
    frame[blockIdx.x * blockDim.x + threadIdx.x] = round + 1;
}

static __global__ void add_frame(int *total, const int *frame) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    total[i] += frame[i];
}

// Returns the program's exit status.
inline int judge(const std::vector<int> &total, const std::vector<int> &copies) {
    int wrong = 0;
    for (int sum : total)
        wrong += sum != rounds * (rounds + 1) / 2;
    for (int i = 0; i < rounds * items; i++)
        wrong += copies[i] != i / items + 1;
    std::printf("%d items are wrong\n", wrong);
    return wrong != 0;
}
