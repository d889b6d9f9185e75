#include "check/driver/mapped_access.h"

#include "check/driver/tensor_maps.h"
#include "check/engine/span.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOPPER = 90
};

struct mapped_access {
    uint64_t kernel, guess; /* the kernel's id, and the number of the work that takes the guessed spans */
    unsigned traits;
    bool fills_its_output;
    bool has_loaded, has_loaded_elsewhere; /* through any map, and through one that is not an argument */
    uint64_t loaded_bytes[MOST_MAPPED_ARRAYS];
    mapped_arrays arrays;
};

/* The kernels whose latest recording left nothing to guess, so that a prediction has it all. By their ids. */
static number_map settled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool has_prefix(const char *name, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

/* cuBLAS makes its maps for one product. Its first two are the factors, and it uses every array whole. */
static bool is_cublas_product(const char *name, int architecture) {
    return architecture == HOPPER &&
           has_prefix(name, (const char *const[]){"nvjet_", "sm90_xmma_gemm_", NULL});
}

/* cuDNN makes its maps for one call too, but a convolution may skip a part of its input. It may split the
 * gradient of that input among several kernels, so those are not listed. */
static bool fills_its_output(const char *name) {
    return has_prefix(
        name, (const char *const[]){"cudnn_generated_", "sm90_xmma_fprop_", "sm90_xmma_wgrad_", NULL});
}

bool mapped_access_needs_patch(const module_facts *module) {
    for (const code_facts *code = module->functions; code < module->functions + module->count; code++)
        if (module->architecture == HOPPER && (code->traits & CODE_LOADS_BY_MAP) &&
            !is_cublas_product(code->name, module->architecture))
            return true;
    return false;
}

static check_span stored(const mapped_array *array, unsigned traits) {
    check_span span = array->span;
    span.mode = traits & CODE_REDUCES_BY_MAP ? CHECK_UPDATE : CHECK_WRITE;
    return span;
}

/* Each array as read, but the last as written if `stores`. */
static void list_arrays(const mapped_arrays *arrays, bool stores, check_span *spans) {
    for (size_t i = 0; i < arrays->count; i++)
        spans[i] = stores && i + 1 == arrays->count ? stored(&arrays->items[i], 0) : arrays->items[i].span;
}

static uint64_t issue(const check_work *kernel, unsigned flags, const check_span *spans, size_t count) {
    return check_work_issue(&(check_work){CHECK_KERNEL,
                                          CHECK_THROUGH_MAPS | flags | (kernel->flags & CHECK_IN_GRAPH),
                                          kernel->stream, kernel->name, spans, .span_count = count});
}

/* In a product with one array besides its factors, that is the result. With more, reading them all is the
 * least that it does. */
static void issue_product(const mapped_arrays *arrays, unsigned traits, const check_work *work) {
    size_t factors = arrays->of_first_two;
    const mapped_array *items = arrays->items;
    bool stores = traits & CODE_STORES_BY_MAP;
    bool has_result = arrays->count == factors + 1 && items[factors].span.address != items[0].span.address &&
                      items[factors].span.address != items[factors - 1].span.address;
    bool is_complete = has_result || !stores;
    for (size_t i = 0; i < arrays->count; i++)
        is_complete &= items[i].is_whole;
    check_span spans[MOST_MAPPED_ARRAYS];
    list_arrays(arrays, stores && has_result, spans);
    issue(work, 0, spans, arrays->count);
    if (!is_complete)
        check_unchecked(CHECK_GAP_TENSOR_MAP);
}

static bool is_settled(uint64_t kernel) {
    pthread_mutex_lock(&lock);
    bool is_there = map_get(&settled, kernel);
    pthread_mutex_unlock(&lock);
    return is_there;
}

static void set_settled(uint64_t kernel, bool is_exact) {
    pthread_mutex_lock(&lock);
    if (is_exact)
        map_put(&settled, kernel, &settled);
    else
        map_take(&settled, kernel);
    pthread_mutex_unlock(&lock);
}

mapped_access *mapped_access_begin(const known_kernel *kernel, const char *packed, const check_work *work) {
    if (!(kernel->traits & CODE_USES_MAPS))
        return NULL;
    mapped_arrays arrays;
    arrays.count = arrays.of_first_two = 0;
    if (packed)
        tensor_maps_find(kernel->layout, packed, kernel->architecture, &arrays);
    if (arrays.of_first_two && is_cublas_product(work->name, kernel->architecture)) {
        issue_product(&arrays, kernel->traits, work);
    } else if (work->flags & CHECK_LATE) {
        mapped_access *access = heap_zeroed(sizeof *access);
        *access = (mapped_access){kernel->id, issue(work, CHECK_PREDICTED | CHECK_LATE, NULL, 0),
                                  kernel->traits, fills_its_output(work->name), .arrays = arrays};
        return access;
    } else if (!work->launch || !(work->flags & CHECK_PREDICTED) || !is_settled(kernel->id)) {
        check_span spans[MOST_MAPPED_ARRAYS];
        list_arrays(&arrays, kernel->traits & CODE_STORES_BY_MAP, spans);
        issue(work, CHECK_PREDICTED, spans, arrays.count);
        check_unchecked(CHECK_GAP_TENSOR_MAP);
    }
    return NULL;
}

void mapped_access_note_load(mapped_access *access, check_span loaded) {
    if (!span_tidy(&loaded))
        return;
    uint64_t explained = 0;
    for (size_t i = 0; i < access->arrays.count; i++) {
        uint64_t bytes = span_overlap(&loaded, &access->arrays.items[i].span).bytes;
        access->loaded_bytes[i] += bytes;
        explained += bytes;
    }
    access->has_loaded = true;
    access->has_loaded_elsewhere |= explained < loaded.width * loaded.rows;
}

/* Returns the one array that the launch must have written whole, or null. A program's own kernel never has
 * one, since it may make its maps once and give each launch a part of the work. Attention over ragged
 * sequences fills only a part of its output, and it loads no input whole. */
static const mapped_array *find_output(const mapped_access *access) {
    const mapped_array *output = NULL;
    size_t unloaded = 0, loaded_whole = 0;
    for (size_t i = 0; i < access->arrays.count; i++) {
        const mapped_array *array = &access->arrays.items[i];
        loaded_whole += access->loaded_bytes[i] >= array->span.width * array->span.rows;
        unloaded += !access->loaded_bytes[i];
        output = access->loaded_bytes[i] ? output : array;
    }
    return access->fills_its_output && unloaded == 1 && loaded_whole && !access->has_loaded_elsewhere ? output
                                                                                                      : NULL;
}

/* With its loads known, a kernel is guessed to write what it does not load, or else its last array. */
static void guess_stores(const mapped_access *access) {
    const mapped_arrays *arrays = &access->arrays;
    check_span spans[MOST_MAPPED_ARRAYS];
    size_t count = 0;
    for (size_t i = 0; i < arrays->count; i++)
        if (!access->loaded_bytes[i] || (!count && i + 1 == arrays->count))
            spans[count++] = stored(&arrays->items[i], access->traits);
    check_work_spans(access->guess, spans, count);
}

/* Returns whether the kernel's work now has all that it did through maps. */
static bool tell_stores(const mapped_access *access, uint64_t work, bool is_whole) {
    bool stores = access->traits & CODE_STORES_BY_MAP;
    if ((access->traits & CODE_LOADS_BY_MAP) && !(access->has_loaded && is_whole)) {
        check_span spans[MOST_MAPPED_ARRAYS];
        list_arrays(&access->arrays, stores, spans);
        check_work_spans(access->guess, spans, access->arrays.count);
        return false;
    }
    const mapped_array *output = stores ? find_output(access) : NULL;
    if (output) {
        check_span span = stored(output, access->traits);
        check_work_spans(work, &span, 1);
    } else if (stores) {
        guess_stores(access);
    }
    return !stores || (output && output->is_whole);
}

void mapped_access_end(mapped_access *access, uint64_t work, bool is_whole) {
    bool is_exact = tell_stores(access, work, is_whole);
    set_settled(access->kernel, is_exact);
    if (!is_exact)
        check_unchecked(CHECK_GAP_TENSOR_MAP);
    check_work_done(access->guess, true);
    free(access);
}
