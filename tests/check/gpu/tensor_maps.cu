// Programs that reach memory through Hopper's tensor maps. Their verdicts need the loads to be patched.
#include "../../../check/driver/device/tensor_map.h"
#include "support.cuh"

#include <random>

constexpr int side = 256, tile_rows = 16, tile_bytes = tile_rows * side * sizeof(int), skipped = 77;

#define SHARED(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))
#define LOAD(form, operands)                                                                             \
    asm volatile("cp.async.bulk.tensor." form                                                            \
                 ".mbarrier::complete_tx::bytes [%0], [%2, " operands ::SHARED(tile),                    \
                 SHARED(&arrived), "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), \
                 "h"(place.offsets[0]), "h"(place.offsets[1]), "h"(place.offsets[2])                     \
                 : "memory")

struct box_place {
    int rank, at[MAP_MOST_AXES];
    bool is_im2col;
    unsigned short offsets[3];
    unsigned bytes;
};

// One thread loads a box, and waits for it.
static __device__ void load_box(void *tile, const CUtensorMap *map, const box_place &place) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(8) uint64_t arrived;
    const int *at = place.at;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::SHARED(&arrived),
                 "r"(place.bytes)
                 : "memory");
    switch (place.is_im2col ? -place.rank : place.rank) {
    case 1:
        LOAD("1d.shared::cluster.global", "{%3}], [%1];");
        break;
    case 2:
        LOAD("2d.shared::cluster.global", "{%3, %4}], [%1];");
        break;
    case 3:
        LOAD("3d.shared::cluster.global", "{%3, %4, %5}], [%1];");
        break;
    case 4:
        LOAD("4d.shared::cluster.global", "{%3, %4, %5, %6}], [%1];");
        break;
    case 5:
        LOAD("5d.shared::cluster.global", "{%3, %4, %5, %6, %7}], [%1];");
        break;
    case -3:
        LOAD("3d.shared::cluster.global.im2col", "{%3, %4, %5}], [%1], {%8};");
        break;
    case -4:
        LOAD("4d.shared::cluster.global.im2col", "{%3, %4, %5, %6}], [%1], {%8, %9};");
        break;
    default:
        LOAD("5d.shared::cluster.global.im2col", "{%3, %4, %5, %6, %7}], [%1], {%8, %9, %10};");
    }
    // A box of another size than was expected would never arrive.
    for (int has_arrived = 0, tries = 0; !has_arrived && tries < 1000; tries++)
        asm volatile(
            "{ .reg .pred done; mbarrier.try_wait.parity.shared.b64 done, [%1], 0; selp.b32 %0, 1, 0, done; }"
            : "=r"(has_arrived)
            : SHARED(&arrived)
            : "memory");
#endif
}

static __device__ void store_rows(const CUtensorMap *map, int row, const void *tile) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, %1}], [%2];"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(map),
                 "r"(row), SHARED(tile)
                 : "memory");
#endif
}

// Launch with one thread in each block.
static __global__ void copy_rows(const __grid_constant__ CUtensorMap to,
                                 const __grid_constant__ CUtensorMap from, int first_to, int first_from) {
    __shared__ alignas(128) char tile[tile_bytes];
    int row = (int)blockIdx.x * tile_rows;
    load_box(tile, &from, {2, {0, first_from + row}, false, {}, tile_bytes});
    store_rows(&to, first_to + row, tile);
}

static __global__ void fetch_box(char *to, const CUtensorMap *in_memory, box_place place) {
    __shared__ alignas(128) char tile[tile_bytes];
    load_box(tile, in_memory, place);
    memcpy(to, tile, place.bytes);
}

// Launch with one warp in each block. Each block makes a map of its own, as Triton's and CUTLASS's kernels
// do.
static __global__ void clear_rows(const __grid_constant__ CUtensorMap model, CUtensorMap *made, int *to) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(128) char tile[tile_bytes];
    __shared__ alignas(128) CUtensorMap draft;
    for (int i = (int)threadIdx.x; i < tile_bytes; i += warpSize)
        tile[i] = 0;
    if (threadIdx.x == 0) {
        draft = model;
        ((tensor_map *)&draft)->address = (uint64_t)to;
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
                 "[%0], [%1], 128;"
                 "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(made + blockIdx.x),
                 SHARED(&draft)
                 : "memory");
    if (threadIdx.x == 0)
        store_rows(made + blockIdx.x, (int)blockIdx.x * tile_rows, tile);
#endif
}

static CUtensorMap describe(int *matrix, int rows = side) {
    const cuuint64_t extents[] = {side, (cuuint64_t)rows}, strides[] = {side * sizeof(int)};
    const cuuint32_t box[] = {side, tile_rows}, steps[] = {1, 1};
    CUtensorMap map;
    MUST(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, extents, strides, box, steps,
                                {}, {}, {}, {}));
    return map;
}

static CUtensorMap *upload(const CUtensorMap &map) {
    CUtensorMap *copy;
    MUST(cudaMalloc(&copy, sizeof map));
    MUST(cudaMemcpy(copy, &map, sizeof map, cudaMemcpyHostToDevice));
    MUST(cudaDeviceSynchronize());
    return copy;
}

static void copy_all(int *to, int *from, cudaStream_t stream) {
    copy_rows<<<side / tile_rows, 1, 0, stream>>>(describe(to), describe(from), 0, 0);
}

static void mapped_output_read_early(scene &s) {
    copy_all(s.b, s.a, s.one);
    s.order_if_fixed(s.one, s.two);
    MUST(cudaMemcpyAsync(s.pinned, s.b + count - 1, sizeof(int), cudaMemcpyDefault, s.two));
}

static void output_of_a_made_map_read_early(scene &s) {
    CUtensorMap *made;
    MUST(cudaMalloc(&made, side / tile_rows * sizeof *made));
    clear_rows<<<side / tile_rows, 32, 0, s.one>>>(describe(s.a), made, s.b);
    s.order_if_fixed(s.one, s.two);
    MUST(cudaMemcpyAsync(s.pinned, s.b + count - 1, sizeof(int), cudaMemcpyDefault, s.two));
}

// The fixed form writes the first item that is not loaded.
static void mapped_input_rewritten_early(scene &s) {
    copy_rows<<<1, 1, 0, s.one>>>(describe(s.b), describe(s.a), 0, 0);
    MUST(cudaMemsetAsync(s.a + tile_rows * side - !s.fixed, 0, sizeof(int), s.two));
}

static void map_in_memory(scene &s) {
    fetch_box<<<1, 1, 0, s.one>>>((char *)s.b, upload(describe(s.a)), {2, {0, 32}, false, {}, tile_bytes});
    MUST(cudaMemsetAsync(s.a + 32 * side - s.fixed, 0, sizeof(int), s.two));
}

// Each image of 16 by 16 pixels has 4 channels. The box is 3 pixels, which the offsets move from (1, 2) to
// (3, 3).
static void im2col_input_rewritten_early(scene &s) {
    const cuuint64_t extents[] = {4, 16, 16, 2}, strides[] = {16, 256, 4096};
    const cuuint32_t steps[] = {1, 1, 1, 1};
    const int lower[] = {-1, -1}, upper[] = {-1, -1};
    CUtensorMap map;
    MUST(cuTensorMapEncodeIm2col(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 4, s.a, extents, strides, lower, upper,
                                 4, 3, steps, {}, {}, {}, {}));
    fetch_box<<<1, 1, 0, s.one>>>((char *)s.b, upload(map), {4, {0, 1, 2, 1}, true, {2, 1}, 48});
    MUST(cudaMemsetAsync(s.a + (256 + 3 * 16 + 6) * 4 - !s.fixed, 0, sizeof(int), s.two));
}

// The kernel runs twice. The fixed form reads its input, and the other form the output of its first launch.
static void mapped_output_of_a_graph_read_early(scene &s) {
    int *other;
    MUST(cudaMalloc(&other, bytes));
    s.begin_capture();
    copy_all(other, s.a, s.one);
    copy_all(s.b, s.a, s.one);
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.one));
    MUST(cudaMemcpyAsync(s.pinned, s.fixed ? s.a : other, sizeof(int), cudaMemcpyDefault, s.two));
}

// Each branch clears its own output first, so that mistaking one's maps for the other's would draw a finding.
static void like_branches_of_a_graph(scene &s) {
    int *other;
    MUST(cudaMalloc(&other, bytes));
    s.begin_capture();
    s.order(s.one, s.three);
    MUST(cudaMemsetAsync(s.b, 0, bytes, s.one));
    MUST(cudaMemsetAsync(other, 0, bytes, s.three));
    copy_all(other, s.a, s.three);
    copy_all(s.b, s.a, s.one);
    s.order(s.three, s.one);
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.one));
}

// The branches differ in what follows the kernel. The faulty form reads the other branch's output.
static void mapped_output_read_on_another_branch(scene &s) {
    int *other, *result;
    MUST(cudaMalloc(&other, bytes));
    MUST(cudaMalloc(&result, bytes));
    s.begin_capture();
    s.order(s.one, s.three);
    copy_all(other, s.a, s.three);
    copy_all(s.b, s.a, s.one);
    increment<<<grid, block, 0, s.one>>>(result, s.fixed ? s.b : other);
    s.order(s.three, s.one);
    MUST(cudaGraphLaunch(instantiate(s.end_capture()), s.one));
}

static void mapped_output_of_a_child_graph_read_early(scene &s) {
    cudaGraph_t outer;
    cudaGraphNode_t child;
    s.begin_capture();
    copy_all(s.b, s.a, s.one);
    MUST(cudaGraphCreate(&outer, 0));
    MUST(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, s.end_capture()));
    MUST(cudaGraphLaunch(instantiate(outer), s.one));
    MUST(cudaMemcpyAsync(s.pinned, s.fixed ? s.a : s.b, sizeof(int), cudaMemcpyDefault, s.two));
}

// Both launches first write `old`. One is then disabled, and the other is given a new output.
static void mapped_output_of_a_changed_graph_read_early(scene &s) {
    int *old, row = 0;
    MUST(cudaMalloc(&old, bytes));
    s.begin_capture();
    copy_all(old, s.a, s.one);
    copy_all(old, s.a, s.one);
    cudaGraph_t graph = s.end_capture();
    cudaGraphExec_t executable;
    cudaGraphNode_t nodes[2];
    size_t node_count = 2;
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphGetNodes(graph, nodes, &node_count));
    CUtensorMap to = describe(s.b), from = describe(s.a);
    void *arguments[] = {&to, &from, &row, &row};
    cudaKernelNodeParams changed = {(void *)copy_rows, side / tile_rows, 1, 0, arguments};
    MUST(cudaGraphNodeSetEnabled(executable, nodes[0], 0));
    MUST(cudaGraphExecKernelNodeSetParams(executable, nodes[1], &changed));
    MUST(cudaGraphLaunch(executable, s.one));
    MUST(cudaMemcpyAsync(s.pinned, s.fixed ? old : s.b, sizeof(int), cudaMemcpyDefault, s.two));
}

static void halves_through_the_same_maps(scene &s) {
    for (int first : {0, side / 2})
        copy_rows<<<side / 2 / tile_rows, 1, 0, first ? s.two : s.one>>>(describe(s.b), describe(s.a), first,
                                                                         first);
}

static void one_input_into_two_slots(scene &s) {
    for (int first : {0, side / 2})
        copy_rows<<<1, 1, 0, first ? s.two : s.one>>>(describe(s.b), describe(s.a, tile_rows), first, 0);
}

static std::mt19937 chance;

static int between(int least, int most) {
    return least + (int)(chance() % (unsigned)(most - least + 1));
}

// Makes a map of `array` with random extents, steps and corners, and a place for a box that may leave the
// array.
static box_place make_random_map(CUtensorMap *map, void *array) {
    static const int item_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    int type = between(0, 9), per_unit = MAP_STRIDE_UNIT / item_bytes[type], lower[3] = {}, upper[3] = {};
    box_place place = {between(1, MAP_MOST_AXES)};
    place.is_im2col = place.rank >= 3 && between(0, 1);
    cuuint64_t extents[MAP_MOST_AXES] = {(cuuint64_t)between(1, 4) * per_unit}, strides[MAP_MOST_AXES];
    cuuint32_t box[MAP_MOST_AXES] = {(cuuint32_t)(between(1, 2) * per_unit)}, steps[MAP_MOST_AXES] = {1};
    strides[0] = extents[0] * item_bytes[type] + between(0, 1) * MAP_STRIDE_UNIT;
    place.at[0] = between(place.is_im2col ? 0 : -1, (int)extents[0] / per_unit - 1) * per_unit;
    for (int axis = 1; axis < place.rank; axis++) {
        extents[axis] = between(4, 7);
        strides[axis] = strides[axis - 1] * extents[axis];
        box[axis] = between(1, 4);
        steps[axis] = between(1, 3);
        place.at[axis] = between(-2, (int)extents[axis] - 1);
        if (!place.is_im2col)
            continue;
        if (axis + 1 == place.rank) {
            place.at[axis] = between(0, (int)extents[axis] - 1);
            steps[axis] = 1;
            continue;
        }
        lower[axis - 1] = between(-2, 1);
        upper[axis - 1] = between(-2, 1);
        place.at[axis] = between(lower[axis - 1], (int)extents[axis] - 1 + upper[axis - 1]);
        place.offsets[axis - 1] = between(0, 2);
    }
    MUST(place.is_im2col
             ? cuTensorMapEncodeIm2col(map, (CUtensorMapDataType)type, place.rank, array, extents, strides,
                                       lower, upper, box[0], between(1, 300), steps, {}, {}, {}, {})
             : cuTensorMapEncodeTiled(map, (CUtensorMapDataType)type, place.rank, array, extents, strides,
                                      box, steps, {}, {}, {}, {}));
    return place;
}

// The checker's reading of random maps must give the very bytes that the GPU loads, with zeros for the rest.
static void boxes_are_read_as_the_gpu_reads_them(scene &s) {
    std::vector<char> array(bytes);
    for (char &byte : array)
        byte = (char)between(1, 255);
    MUST(cudaMemcpy(s.a, array.data(), bytes, cudaMemcpyHostToDevice));
    CUtensorMap encoded, *in_memory = upload({});
    int wrong = 0;
    for (int round = 0; round < 1000 && wrong < 10; round++) {
        box_place place = make_random_map(&encoded, s.a);
        tensor_map map;
        memcpy(&map, &encoded, sizeof map);
        tensor_box box = {};
        memcpy(box.start, place.at, sizeof box.start);
        for (int i = 0; place.is_im2col && i < place.rank - 2; i++)
            box.offsets |= place.offsets[i] << map_field_bits(&map) * i;
        unsigned row_bytes = map_row_items(&map) * map_item_bytes(&map);
        place.bytes = box_rows(&map) * row_bytes;
        MUST(!map_has_plain_boxes(&map) || place.bytes > tile_bytes);
        std::vector<char> expected(place.bytes), loaded(place.bytes);
        for (unsigned row = 0; row < box_rows(&map); row++) {
            uint64_t address;
            if (unsigned length = box_row(&map, &box, row, &address))
                memcpy(
                    &expected[row * row_bytes + (place.at[0] < 0 ? -place.at[0] * map_item_bytes(&map) : 0)],
                    &array.at(address - (uint64_t)s.a), length);
        }
        MUST(cudaMemcpy(in_memory, &encoded, sizeof encoded, cudaMemcpyHostToDevice));
        fetch_box<<<1, 1>>>((char *)s.b, in_memory, place);
        MUST(cudaMemcpy(loaded.data(), s.b, place.bytes, cudaMemcpyDeviceToHost));
        if (loaded != expected && ++wrong)
            fprintf(stderr, "round %d: format %x, steps %x, box %x, last pixel %x\n", round, map.format,
                    map.steps, map.box, map.last_pixel);
    }
    MUST(wrong);
}

int main(int argc, char **argv) {
    int major = 0;
    if (argc > 1 && (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0) || major != 9))
        return skipped;
    return run_program(
        {PROGRAM(mapped_output_read_early, "suspected-race"), PROGRAM(mapped_input_rewritten_early, "race"),
         PROGRAM(output_of_a_made_map_read_early, "suspected-race"), PROGRAM(map_in_memory, "race"),
         PROGRAM(im2col_input_rewritten_early, "race"),
         PROGRAM(mapped_output_of_a_graph_read_early, "suspected-race"),
         PROGRAM(mapped_output_read_on_another_branch, "suspected-race"),
         PROGRAM(mapped_output_of_a_child_graph_read_early, "suspected-race"),
         PROGRAM(mapped_output_of_a_changed_graph_read_early, "suspected-race"),
         PROGRAM(like_branches_of_a_graph, "none"), PROGRAM(halves_through_the_same_maps, "none"),
         PROGRAM(one_input_into_two_slots, "none"), PROGRAM(boxes_are_read_as_the_gpu_reads_them, "none")},
        argc, argv);
}
