// Calls into a file that was compiled separately, and uses its variable.
#include "cases.cuh"

extern __device__ int offset;
__device__ int twice_plus_offset(int value);

static __device__ __noinline__ int helper(int value) {
    return value + 100;
}

static __global__ void call_other_file(int *out) {
    offset += 1;
    *out = helper(twice_plus_offset(*out + 4));
}

CASE(separately_compiled_files_are_linked) {
    int *out = on_device<int>(1), found;
    call_other_file<<<1, 1>>>(out);
    MUST(cudaMemcpyFromSymbol(&found, offset, sizeof found));
    EXPECT(download(out)[0] == 139 && found == 31);
}
