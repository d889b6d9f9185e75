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
    bool fills_its_output, may_be_product;
    bool has_plain_writes;
    LIST(check_span) loads;
    mapped_arrays arrays;
    mapped_access *later; /* See mapped_access_link(). */
};

/* How a launch's loads fall on some arrays. */
typedef struct load_tally {
    uint64_t bytes[MOST_MAPPED_ARRAYS];
    uint64_t bytes_elsewhere; /* through maps that are not among them */
} load_tally;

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
    for (size_t i = 0; module->architecture == HOPPER && i < module->count; i++)
        if ((module->functions[i].traits & CODE_LOADS_BY_MAP) &&
            !is_cublas_product(module->functions[i].name, HOPPER))
            return true;
    return false;
}

bool mapped_access_is_cublas(const known_kernel *kernel, const char *name) {
    return kernel && (kernel->traits & CODE_USES_MAPS) && is_cublas_product(name, kernel->architecture);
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
static void issue_product(const mapped_arrays *arrays, unsigned traits, const check_work *work,
                          bool is_guess) {
    size_t factors = arrays->of_first_two;
    const mapped_array *items = arrays->items;
    bool stores = traits & CODE_STORES_BY_MAP;
    bool has_result = arrays->count == factors + 1 && items[factors].span.address != items[0].span.address &&
                      items[factors].span.address != items[factors - 1].span.address;
    bool is_complete = (has_result || !stores) && !is_guess;
    for (size_t i = 0; i < arrays->count; i++)
        is_complete &= items[i].is_whole;
    check_span spans[MOST_MAPPED_ARRAYS];
    list_arrays(arrays, stores && has_result, spans);
    issue(work, is_guess ? CHECK_PREDICTED : 0, spans, arrays->count);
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

static void find_arrays(const known_kernel *kernel, const char *packed, mapped_arrays *arrays) {
    arrays->count = arrays->of_first_two = 0;
    if (packed)
        tensor_maps_find(kernel->layout, packed, kernel->architecture, arrays);
}

bool mapped_access_tell_cublas(const known_kernel *kernel, const char *packed, const check_work *work,
                               bool is_guess) {
    if (!mapped_access_is_cublas(kernel, work->name))
        return false;
    mapped_arrays arrays;
    find_arrays(kernel, packed, &arrays);
    if (arrays.of_first_two)
        issue_product(&arrays, kernel->traits, work, is_guess);
    return arrays.of_first_two;
}

mapped_access *mapped_access_begin(const known_kernel *kernel, const char *packed, check_work *work) {
    if (!(kernel->traits & CODE_USES_MAPS) || mapped_access_tell_cublas(kernel, packed, work, false))
        return NULL;
    mapped_arrays arrays;
    find_arrays(kernel, packed, &arrays);
    bool fills = fills_its_output(work->name);
    bool may_be_product = !fills && arrays.count == 3 && (kernel->traits & CODE_MULTIPLIES) &&
                          (kernel->traits & CODE_STORES_BY_MAP);
    work->flags |= may_be_product ? CHECK_INFERS_RESULT : 0;
    if (work->flags & CHECK_LATE) {
        mapped_access *access = heap_zeroed(sizeof *access);
        *access = (mapped_access){kernel->id,     issue(work, CHECK_PREDICTED | CHECK_LATE, NULL, 0),
                                  kernel->traits, fills,
                                  may_be_product, .arrays = arrays};
        return access;
    }
    if (!work->launch || !(work->flags & CHECK_PREDICTED) || !is_settled(kernel->id)) {
        check_span spans[MOST_MAPPED_ARRAYS];
        list_arrays(&arrays, kernel->traits & CODE_STORES_BY_MAP, spans);
        issue(work, CHECK_PREDICTED, spans, arrays.count);
        check_unchecked(CHECK_GAP_TENSOR_MAP);
    }
    return NULL;
}

void mapped_access_link(mapped_access *earlier, mapped_access *later) {
    if (earlier)
        earlier->later = later;
}

void mapped_access_note(mapped_access *access, check_span touched, bool is_mapped) {
    access->has_plain_writes |= mode_writes(touched.mode);
    if (is_mapped && span_tidy(&touched))
        LIST_PUSH(access->loads, touched);
}

static load_tally tally_loads(const mapped_access *access, const mapped_arrays *arrays) {
    load_tally tally = {0};
    for (size_t i = 0; i < access->loads.count; i++) {
        const check_span *load = &access->loads.items[i];
        uint64_t explained = 0, bytes = load->width * load->rows;
        for (size_t k = 0; k < arrays->count; k++) {
            uint64_t shared = span_overlap(load, &arrays->items[k].span).bytes;
            tally.bytes[k] += shared;
            explained += shared;
        }
        tally.bytes_elsewhere += explained < bytes ? bytes - explained : 0;
    }
    return tally;
}

/* Of its own arrays and those of the linked launches that have not ended, it takes the ones that explain the
 * most of its loads. */
static load_tally choose_arrays(mapped_access *access) {
    load_tally best = tally_loads(access, &access->arrays);
    for (mapped_access *other = access->later; other && best.bytes_elsewhere; other = other->later) {
        load_tally tally = tally_loads(access, &other->arrays);
        if (tally.bytes_elsewhere < best.bytes_elsewhere) {
            mapped_arrays own = access->arrays;
            access->arrays = other->arrays;
            other->arrays = own;
            best = tally;
        }
    }
    return best;
}

/* Either factor may be transposed, and so may the result. */
static bool has_shape_of_product(const mapped_array *result, const mapped_array *a, const mapped_array *b) {
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < 2; k++)
            for (int first = 0; first < 2; first++)
                if (a->sides[!i] == b->sides[!k] && result->sides[first] == a->sides[i] &&
                    result->sides[!first] == b->sides[k])
                    return a->matrices == result->matrices && b->matrices == result->matrices;
    return false;
}

/* Returns the one array that the launch must have written whole, or null. cuDNN's attention over ragged
 * sequences fills only a part of its output, and it loads no input whole. A program's own kernel may make its
 * maps once and give each launch a part of the work, so it must show that it made one whole product. */
static const mapped_array *find_output(const mapped_access *access, const load_tally *tally) {
    const mapped_array *output = NULL, *whole[MOST_MAPPED_ARRAYS];
    size_t unloaded = 0, loaded_whole = 0;
    for (size_t i = 0; i < access->arrays.count; i++) {
        const mapped_array *array = &access->arrays.items[i];
        if (tally->bytes[i] >= array->span.width * array->span.rows)
            whole[loaded_whole++] = array;
        unloaded += !tally->bytes[i];
        output = tally->bytes[i] ? output : array;
    }
    if (unloaded != 1 || !loaded_whole || tally->bytes_elsewhere)
        return NULL;
    bool is_product = access->may_be_product && !access->has_plain_writes && loaded_whole == 2 &&
                      has_shape_of_product(output, whole[0], whole[1]);
    return access->fills_its_output || is_product ? output : NULL;
}

/* With its loads known, a kernel is guessed to write what it does not load, or else its last array. */
static void guess_stores(const mapped_access *access, const load_tally *tally) {
    const mapped_arrays *arrays = &access->arrays;
    check_span spans[MOST_MAPPED_ARRAYS];
    size_t count = 0;
    for (size_t i = 0; i < arrays->count; i++)
        if (!tally->bytes[i] || (!count && i + 1 == arrays->count))
            spans[count++] = stored(&arrays->items[i], access->traits);
    check_work_spans(access->guess, spans, count);
}

/* Returns whether the kernel's work now has all that it did through maps. */
static bool tell_stores(mapped_access *access, uint64_t work, bool is_whole) {
    load_tally tally = choose_arrays(access);
    bool stores = access->traits & CODE_STORES_BY_MAP;
    if ((access->traits & CODE_LOADS_BY_MAP) && !(access->loads.count && is_whole)) {
        check_span spans[MOST_MAPPED_ARRAYS];
        list_arrays(&access->arrays, stores, spans);
        check_work_spans(access->guess, spans, access->arrays.count);
        return false;
    }
    const mapped_array *output = stores ? find_output(access, &tally) : NULL;
    if (output) {
        check_span span = stored(output, access->traits);
        check_work_spans(work, &span, 1);
    } else if (stores) {
        guess_stores(access, &tally);
    }
    return !stores || (output && output->is_whole);
}

void mapped_access_end(mapped_access *access, uint64_t work, bool is_whole) {
    bool is_exact = tell_stores(access, work, is_whole);
    set_settled(access->kernel, is_exact);
    if (!is_exact)
        check_unchecked(CHECK_GAP_TENSOR_MAP);
    check_work_done(access->guess, true);
    free(access->loads.items);
    free(access);
}
