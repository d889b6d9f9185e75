#include "check/engine/pattern.h"

#include "check/engine/memory.h"

#include <stdlib.h>

enum {
    /* Of one argument and mode. This bounds what a predicted launch costs. */
    MOST_PIECES = 8,
    MOST_LOOSE_PIECES = 256,
};

typedef struct pointer {
    uint64_t address;
    const memory_block *block;
    uint32_t argument;
    bool is_used[2]; /* by a read, and by a write */
} pointer;

typedef struct tracing {
    LIST(pointer) pointers; /* by address, and then by argument */
    const argument_misses *misses;
    pattern found;
} tracing;

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_pointers(const void *left, const void *right) {
    const pointer *a = left, *b = right;
    int order = compare_numbers(a->address, b->address);
    return order ? order : compare_numbers(a->argument, b->argument);
}

static int compare_groups(const piece *a, const piece *b) {
    int order = compare_numbers(a->argument, b->argument);
    return order ? order : compare_numbers(a->span.mode, b->span.mode);
}

static int compare_pieces(const void *left, const void *right) {
    const piece *a = left, *b = right;
    int order = compare_groups(a, b);
    return order ? order : compare_numbers(a->span.address, b->span.address);
}

/* How many pointers are at or below the address. */
static size_t count_up_to(const tracing *trace, uint64_t address) {
    size_t low = 0, high = trace->pointers.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (trace->pointers.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The arguments that hold one address. */
typedef struct anchor {
    size_t first, end; /* among the pointers; equal if there is no anchor */
    uint32_t fewest_misses;
} anchor;

static const anchor no_anchor = {.fewest_misses = UINT32_MAX};

static anchor use_anchor(tracing *trace, uint64_t address, bool writes) {
    anchor found = {count_up_to(trace, address - 1), count_up_to(trace, address), UINT32_MAX};
    for (size_t i = found.first; i < found.end; i++) {
        pointer *each = &trace->pointers.items[i];
        uint32_t misses = trace->misses[each->argument].counts[writes];
        found.fewest_misses = misses < found.fewest_misses ? misses : found.fewest_misses;
        each->is_used[writes] = true;
    }
    return found;
}

/* An operation in place has one address as its input and its output. The output mostly comes first. */
static void add_piece(tracing *trace, anchor base, check_span span) {
    bool writes = mode_writes(span.mode);
    if (base.first == base.end)
        LIST_PUSH(trace->found, (piece){span, NO_ARGUMENT, false});
    for (size_t i = base.first; i < base.end; i++) {
        const pointer *each = &trace->pointers.items[i];
        if (trace->misses[each->argument].counts[writes] != base.fewest_misses)
            continue;
        piece added = {span, each->argument, span_end(&span) > each->block->judged.end};
        added.span.address -= each->address;
        LIST_PUSH(trace->found, added);
        if (writes)
            return;
    }
}

/* Arrays that lie end to end make one span, which is cut again where each begins. */
static void trace_span(tracing *trace, check_span span) {
    const pointer *pointers = trace->pointers.items;
    if (!pointers) {
        add_piece(trace, no_anchor, span);
        return;
    }
    bool writes = mode_writes(span.mode);
    size_t next = count_up_to(trace, span.address);
    anchor base = next && span.address < pointers[next - 1].block->judged.end
                      ? use_anchor(trace, pointers[next - 1].address, writes)
                      : no_anchor;
    while (span.rows == 1 && next < trace->pointers.count && pointers[next].address < span_end(&span)) {
        uint64_t cut = pointers[next].address;
        anchor inner = use_anchor(trace, cut, writes);
        next = inner.end;
        if (inner.fewest_misses > base.fewest_misses)
            continue;
        add_piece(trace, base, span_dense(span.address, cut - span.address, span.mode));
        span = span_dense(cut, span_end(&span) - cut, span.mode);
        base = inner;
    }
    add_piece(trace, base, span);
}

/* Many pieces that nearly fill a range become that range. Of scattered ones only the first are kept, since
 * another stream may rightly use what lies between them. Returns how many are left. */
static size_t thin_out(piece *group, size_t count) {
    size_t most = group->argument == NO_ARGUMENT ? MOST_LOOSE_PIECES : MOST_PIECES;
    if (count <= most)
        return count;
    uint64_t start = group->span.address, end = start, bytes = 0;
    for (size_t i = 0; i < count; i++) {
        end = span_end(&group[i].span) > end ? span_end(&group[i].span) : end;
        bytes += group[i].span.width * group[i].span.rows;
    }
    if (bytes < end - start - (end - start) / 16)
        return most;
    group->span = span_dense(start, end - start, group->span.mode);
    group->leaves_block = group[count - 1].leaves_block;
    return 1;
}

static pattern compact(pattern all) {
    pattern kept = {0};
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, compare_pieces);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && compare_groups(&all.items[first], &all.items[end]) == 0)
            end++;
        size_t count = thin_out(&all.items[first], end - first);
        for (size_t i = 0; i < count; i++)
            LIST_PUSH(kept, all.items[first + i]);
    }
    free(all.items);
    return kept;
}

pattern pattern_of(operation *kernel, argument_misses *misses) {
    tracing trace = {.misses = misses};
    for (uint32_t i = 0; i < launch_words(kernel->launch); i++) {
        uint64_t address = launch_word(kernel->launch, i);
        const memory_block *block = address ? memory_judged_at(address) : NULL;
        if (block)
            LIST_PUSH(trace.pointers, (pointer){address, block, .argument = i});
        for (int writes = 0; address && !block && writes < 2; writes++)
            misses[i].counts[writes]++;
    }
    if (trace.pointers.count)
        qsort(trace.pointers.items, trace.pointers.count, sizeof(pointer), compare_pointers);
    operation_join_spans(kernel);
    for (size_t i = 0; i < kernel->spans.count; i++)
        trace_span(&trace, kernel->spans.items[i]);
    for (size_t i = 0; i < trace.pointers.count; i++)
        for (int writes = 0; writes < 2; writes++)
            misses[trace.pointers.items[i].argument].counts[writes] +=
                !trace.pointers.items[i].is_used[writes];
    free(trace.pointers.items);
    return compact(trace.found);
}

static bool pieces_match(const piece *a, const piece *b) {
    return compare_pieces(a, b) == 0 && a->span.width == b->span.width && a->span.pitch == b->span.pitch &&
           a->span.rows == b->span.rows;
}

bool patterns_match(const pattern *a, const pattern *b) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!pieces_match(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count;
}

/* Narrows `own` to what it shares with `other`, of the same argument and mode. False if that is nothing. */
static bool narrow(piece *own, const piece *other) {
    if (pieces_match(own, other))
        return true;
    byte_set shared = span_overlap(&own->span, &other->span);
    if (!shared.bytes)
        return false;
    bool is_dense = shared.bytes == shared.end - shared.address;
    own->span = span_dense(shared.address, is_dense ? shared.bytes : 1, own->span.mode);
    return true;
}

void pattern_intersect(pattern *common, const pattern *other) {
    size_t kept = 0, group = 0;
    for (size_t i = 0; i < common->count; i++) {
        piece own = common->items[i];
        while (group < other->count && compare_groups(&other->items[group], &own) < 0)
            group++;
        bool is_shared = false;
        for (size_t k = group; !is_shared && k < other->count && !compare_groups(&other->items[k], &own); k++)
            is_shared = narrow(&own, &other->items[k]);
        if (is_shared)
            common->items[kept++] = own;
    }
    common->count = kept;
}

void piece_apply(piece learned, uint64_t learned_at, const check_launch *launch, operation *kernel) {
    check_span span = learned.span;
    bool is_loose = learned.argument == NO_ARGUMENT;
    uint64_t base = is_loose ? span.address : launch_word(launch, learned.argument);
    span.address += is_loose ? 0 : base;
    const memory_block *block = memory_live_at(base);
    if (is_loose ? !block || block->allocation->tick > learned_at : !block && !memory_was_in_pool(base))
        return;
    if (block && !is_loose && !learned.leaves_block && span_end(&span) > block->live.end) {
        if (span.address >= block->live.end || span.rows > 1)
            return;
        span = span_dense(span.address, block->live.end - span.address, span.mode);
    }
    operation_add_spans(kernel, &span, 1);
}
