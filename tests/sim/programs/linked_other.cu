__device__ int offset = 30;

// The other file has a private function of this name too.
static __device__ __noinline__ int helper(int value) {
    return 2 * value;
}

__device__ int twice_plus_offset(int value) {
    return helper(value) + offset;
}
