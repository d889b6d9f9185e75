#include "check/driver/mapped_access.h"

#include "check/driver/tensor_maps.h"
#include "check/engine/span.h"
#include "check/support/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOPPER = 90,
    MOST_MADE_MAPS = 1024,
};

typedef struct given_arrays {
    mapped_arrays arrays;
    bool may_be_anothers; /* A linked launch has other arrays, which explain the same loads. */
} given_arrays;

struct mapped_access {
    uint64_t kernel, guess; /* the kernel's id, and the number of the work that takes the guessed spans */
    uint64_t result;        /* the number of the work that takes a product's result, or 0 */
    unsigned traits;
    bool fills_its_output;
    bool has_plain_writes;
    bool has_updates; /* They are atomic, as is the making of a map. */
    LIST(check_span) loads;
    given_arrays given;
    LIST(mapped_array) made; /* the arrays of the maps that the kernel left in memory */
    LIST(uint64_t) words;    /* of its arguments */
    mapped_access *later;    /* See mapped_access_link(). */
};

/* How a launch's loads fall on some arrays. */
typedef struct load_tally {
    uint64_t bytes[MOST_MAPPED_ARRAYS];
    uint64_t bytes_elsewhere;      /* through maps that are not among them */
    size_t unloaded, loaded_whole; /* counts of arrays */
} load_tally;

/* What a kernel's latest recording showed. */
enum {
    LESSON_NONE,
    LESSON_EXACT,  /* It left nothing to guess, so a prediction has it all. */
    LESSON_RESULT, /* From here on, the values give the array of a product's result. */
    /* From here on, they give the word of the arguments that points to the output of a kernel that makes its
     * maps. */
    LESSON_POINTER = LESSON_RESULT + MOST_MAPPED_ARRAYS
};

static number_map lessons; /* by the kernels' ids */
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

static size_t recall_lesson(uint64_t kernel) {
    pthread_mutex_lock(&lock);
    size_t lesson = (uintptr_t)map_get(&lessons, kernel);
    pthread_mutex_unlock(&lock);
    return lesson;
}

static void keep_lesson(uint64_t kernel, size_t lesson) {
    pthread_mutex_lock(&lock);
    if (lesson)
        map_put(&lessons, kernel, (void *)lesson);
    else
        map_take(&lessons, kernel);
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

static uint64_t word_at(const char *packed, size_t index) {
    uint64_t word;
    memcpy(&word, packed + index * sizeof word, sizeof word);
    return word;
}

static mapped_access *begin_recorded(const known_kernel *kernel, const char *packed, const check_work *work) {
    mapped_access *access = heap_zeroed(sizeof *access);
    access->kernel = kernel->id;
    access->traits = kernel->traits;
    access->fills_its_output = fills_its_output(work->name);
    find_arrays(kernel, packed, &access->given.arrays);
    for (size_t i = 0;
         packed && mapped_access_seeks_maps(access) && i < kernel->layout->bytes / sizeof(uint64_t); i++)
        LIST_PUSH(access->words, word_at(packed, i));
    access->guess = issue(work, CHECK_PREDICTED | CHECK_LATE, NULL, 0);
    if ((kernel->traits & CODE_MULTIPLIES) && (kernel->traits & CODE_STORES_BY_MAP) &&
        !access->fills_its_output)
        access->result = issue(work, CHECK_PREDICTED | CHECK_LATE | CHECK_WRITES_A_PART, NULL, 0);
    return access;
}

static void guess_unrecorded(const known_kernel *kernel, const char *packed, const check_work *work) {
    size_t lesson = work->launch && (work->flags & CHECK_PREDICTED) ? recall_lesson(kernel->id) : LESSON_NONE;
    if (lesson == LESSON_EXACT)
        return;
    mapped_arrays arrays;
    find_arrays(kernel, packed, &arrays);
    if (lesson >= LESSON_POINTER) {
        /* The output's size is not known. A conflict with its start is enough to have it recorded again. */
        mapped_array start = {.span = span_dense(word_at(packed, lesson - LESSON_POINTER), 1, CHECK_READ)};
        check_span output = stored(&start, kernel->traits);
        issue(work, CHECK_PREDICTED | CHECK_WRITES_A_PART, &output,
              check_allocation_end(output.address) != 0);
    } else if (lesson >= LESSON_RESULT && tensor_maps_fit_product(&arrays, lesson - LESSON_RESULT)) {
        check_span result = stored(&arrays.items[lesson - LESSON_RESULT], kernel->traits);
        issue(work, CHECK_PREDICTED | CHECK_WRITES_A_PART, &result, 1);
    } else {
        check_span spans[MOST_MAPPED_ARRAYS];
        list_arrays(&arrays, kernel->traits & CODE_STORES_BY_MAP, spans);
        issue(work, CHECK_PREDICTED, spans, arrays.count);
    }
    check_unchecked(CHECK_GAP_TENSOR_MAP);
}

mapped_access *mapped_access_begin(const known_kernel *kernel, const char *packed, const check_work *work) {
    if (!(kernel->traits & CODE_USES_MAPS) || mapped_access_tell_cublas(kernel, packed, work, false))
        return NULL;
    if (work->flags & CHECK_LATE)
        return begin_recorded(kernel, packed, work);
    guess_unrecorded(kernel, packed, work);
    return NULL;
}

void mapped_access_link(mapped_access *earlier, mapped_access *later) {
    if (earlier)
        earlier->later = later;
}

void mapped_access_note(mapped_access *access, check_span touched, bool is_mapped) {
    access->has_updates |= touched.mode == CHECK_UPDATE;
    access->has_plain_writes |= mode_writes(touched.mode) && touched.mode != CHECK_UPDATE;
    if (is_mapped && span_tidy(&touched))
        LIST_PUSH(access->loads, touched);
}

/* To read a multicast address is undefined. */
bool mapped_access_seeks_maps(const mapped_access *access) {
    return (access->traits & CODE_STORES_BY_MAP) && !(access->traits & CODE_REDUCES);
}

void mapped_access_note_map(mapped_access *access, const void *bytes) {
    mapped_array array;
    if (access->made.count < MOST_MADE_MAPS && tensor_maps_read_made(bytes, &array))
        LIST_PUSH(access->made, array);
    else
        access->has_plain_writes = true;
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
    for (size_t i = 0; i < arrays->count; i++) {
        tally.unloaded += !tally.bytes[i];
        tally.loaded_whole += tally.bytes[i] >= arrays->items[i].span.width * arrays->items[i].span.rows;
    }
    return tally;
}

/* Of its own arrays and those of the linked launches that have not ended, it takes the ones that explain the
 * most of its loads. If it loaded from none, it would rather have no arrays. */
static load_tally choose_arrays(mapped_access *access) {
    given_arrays *own = &access->given;
    load_tally best = tally_loads(access, &own->arrays);
    for (mapped_access *other = access->later; other && access->loads.count; other = other->later) {
        given_arrays *given = &other->given;
        load_tally tally = tally_loads(access, &given->arrays);
        bool is_unused = best.unloaded == own->arrays.count;
        if (tally.bytes_elsewhere < best.bytes_elsewhere || (is_unused && !given->arrays.count)) {
            given_arrays older = *own;
            *own = *given;
            *given = older;
            best = tally;
        } else if (!tally.bytes_elsewhere && !tensor_maps_are_same(&own->arrays, &given->arrays)) {
            own->may_be_anothers = given->may_be_anothers = true;
        }
    }
    return best;
}

static bool is_loaded(const mapped_access *access, const mapped_array *array) {
    for (size_t i = 0; i < access->loads.count; i++)
        if (span_overlap(&access->loads.items[i], &array->span).bytes)
            return true;
    return false;
}

/* A product of many groups makes more maps than fit, and its outputs matter most. */
static void add_made_arrays(mapped_access *access) {
    for (int loaded = 0; loaded < 2; loaded++)
        for (size_t i = 0; i < access->made.count; i++)
            if (is_loaded(access, &access->made.items[i]) == loaded &&
                !tensor_maps_add(&access->given.arrays, &access->made.items[i]))
                return;
}

/* Returns the launch's output, if it has just one array that it does not load, or else null. cuDNN's
 * attention over ragged sequences loads no input whole. */
static const mapped_array *find_output(const mapped_access *access, const load_tally *tally) {
    if (tally->unloaded != 1 || !tally->loaded_whole || tally->bytes_elsewhere ||
        access->given.may_be_anothers)
        return NULL;
    size_t index = 0;
    while (tally->bytes[index])
        index++;
    return &access->given.arrays.items[index];
}

/* Whether the output is the result of a product. That shows that the launch wrote there, but not that it
 * wrote it all: a kernel may skip tiles, or leave some to another launch. */
static bool is_result(const mapped_access *access, const load_tally *tally, const mapped_array *output) {
    const mapped_arrays *arrays = &access->given.arrays;
    bool has_other_output = access->has_plain_writes || (access->has_updates && !access->made.count);
    return access->result && !has_other_output && tally->loaded_whole == 2 && output->is_whole &&
           tensor_maps_fit_product(arrays, (size_t)(output - arrays->items));
}

/* With its loads known, a kernel is guessed to write what it does not load, or else the last of the `given`
 * arrays, which are those among its arguments. */
static void guess_stores(const mapped_access *access, const load_tally *tally, size_t given) {
    const mapped_arrays *arrays = &access->given.arrays;
    check_span spans[MOST_MAPPED_ARRAYS];
    size_t count = 0;
    for (size_t i = 0; i < arrays->count; i++)
        if (!tally->bytes[i] || (!tally->unloaded && i + 1 == given))
            spans[count++] = stored(&arrays->items[i], access->traits);
    check_work_spans(access->guess, spans, count);
}

/* Returns the lesson of a launch that made maps. */
static size_t find_output_pointer(const mapped_access *access, const mapped_array *output) {
    for (size_t i = 0; output && access->made.count && i < access->words.count; i++)
        if (access->words.items[i] == output->span.address)
            return LESSON_POINTER + i;
    return LESSON_NONE;
}

/* Returns the lesson. */
static size_t tell_stores(mapped_access *access, uint64_t work, bool is_whole) {
    load_tally tally = choose_arrays(access);
    const mapped_arrays *arrays = &access->given.arrays;
    bool stores = access->traits & CODE_STORES_BY_MAP;
    if ((access->traits & CODE_LOADS_BY_MAP) && !(access->loads.count && is_whole)) {
        check_span spans[MOST_MAPPED_ARRAYS];
        list_arrays(arrays, stores, spans);
        check_work_spans(access->guess, spans, arrays->count);
        return LESSON_NONE;
    }
    if (!stores)
        return LESSON_EXACT;
    size_t given = arrays->count;
    if (access->made.count) {
        access->fills_its_output = false; /* It may have had other maps in the same places before. */
        add_made_arrays(access);
        tally = tally_loads(access, arrays);
    }
    const mapped_array *output = find_output(access, &tally);
    if (!output || !(access->fills_its_output || is_result(access, &tally, output))) {
        guess_stores(access, &tally, given);
        return find_output_pointer(access, output);
    }
    check_span span = stored(output, access->traits);
    if (access->fills_its_output) {
        check_work_spans(work, &span, 1);
        return output->is_whole ? LESSON_EXACT : LESSON_NONE;
    }
    check_work_spans(access->result, &span, 1);
    return access->made.count ? find_output_pointer(access, output)
                              : LESSON_RESULT + (size_t)(output - arrays->items);
}

void mapped_access_end(mapped_access *access, uint64_t work, bool is_whole) {
    size_t lesson = tell_stores(access, work, is_whole);
    keep_lesson(access->kernel, lesson);
    if (lesson != LESSON_EXACT)
        check_unchecked(CHECK_GAP_TENSOR_MAP);
    check_work_done(access->guess, true);
    if (access->result)
        check_work_done(access->result, true);
    free(access->loads.items);
    free(access->made.items);
    free(access->words.items);
    free(access);
}
