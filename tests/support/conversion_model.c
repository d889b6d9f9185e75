#include "support/conversion_model.h"

#include "kernels/conversion.h"
#include "layout/type.h"

#include <stdlib.h>

enum {
    MOST_RANK = 4,
    INPUT_BYTES = 16384
}; /* the last four such stretches of each arena hold inputs */

static model_arena *pick_arena(copy_model *model, bool may_be_file) {
    for (;;) {
        model_arena *arena = &model->arenas[random_between(&model->random, 0, model->arena_count - 1)];
        if ((may_be_file || !arena->file) && (!model->capturable || arena->memory < TOW_MEMORY_PAGEABLE))
            return arena;
    }
}

static unsigned char *expected_of(copy_model *model, const tow_view *view) {
    model_arena *arena = model->arenas;
    while (arena->buffer != view->buffer)
        arena++;
    return arena->expected;
}

/* Permutes, reverses, pads and misaligns the view. Returns false if it does not fit. */
static bool place_view(copy_model *model, tow_view *view, bool may_broadcast) {
    test_random *random = &model->random;
    int order[MOST_RANK] = {0, 1, 2, 3};
    bool is_plain = random_one_in(random, 3), is_unaligned = random_one_in(random, 10);
    for (int i = 1; i < view->rank && !is_plain; i++) {
        int other = (int)random_between(random, 0, i), kept = order[i];
        order[i] = order[other];
        order[other] = kept;
    }
    CHECK(view->item_size > 0);
    int64_t bytes = view->item_size, unit = is_unaligned ? 1 : view->item_size;
    view->offset = 0;
    for (int i = view->rank - 1; i >= 0; i--) {
        int axis = order[i];
        bytes += !is_plain && random_one_in(random, 5) ? unit * random_between(random, 1, 4) : 0;
        view->strides[axis] = !is_plain && random_one_in(random, 8) ? -bytes : bytes;
        if (may_broadcast && random_one_in(random, 16))
            view->strides[axis] = 0;
        view->offset += view->strides[axis] < 0 ? bytes * (view->shape[axis] - 1) : 0;
        bytes *= view->strides[axis] ? view->shape[axis] : 1;
    }
    int64_t room = model->arena_bytes - 4L * INPUT_BYTES - bytes;
    unit = random_one_in(random, 3) ? unit : 64;
    view->offset += room > 0 ? random_between(random, 0, room / unit) * unit : 0;
    view->buffer = pick_arena(model, true)->buffer;
    return room >= 0;
}

static void set_type(test_random *random, tow_view *view, tow_type type) {
    view->type = type;
    view->item_size = tow__type_size(type);
    view->byte_order = random_one_in(random, 12) ? TOW_BIG_ENDIAN : TOW_LITTLE_ENDIAN;
}

static tow_type draw_type(test_random *random) {
    static const tow_type common[] = {TOW_TYPE_FLOAT32, TOW_TYPE_BFLOAT16, TOW_TYPE_FLOAT16, TOW_TYPE_UINT8};
    return random_one_in(random, 3) ? common[random_between(random, 0, 3)]
                                    : (tow_type)random_between(random, TOW_TYPE_BOOL, TOW_TYPE_FLOAT64);
}

/* Puts a row of `count` numbers into stretch `place` of some arena's inputs. */
static void write_row(copy_model *model, int place, const double *numbers, int64_t count, tow_view *view) {
    view->buffer = pick_arena(model, false)->buffer;
    view->offset =
        model->arena_bytes - (place + 1L) * INPUT_BYTES + (random_one_in(&model->random, 8) ? 1 : 0);
    unsigned char *expected = expected_of(model, view) + view->offset;
    tow__cast cast = {.dst = (uint8_t)view->type, .src = TOW_TYPE_FLOAT64, .dst_swapped = view->byte_order};
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = tow__convert_scalar(cast, (tow__float64){.value = numbers[i]}.bits, 1, 0);
        memcpy(expected + i * view->item_size, &bits, (size_t)view->item_size);
    }
    tow_view whole = {.buffer = view->buffer, .offset = view->offset, .item_size = count * view->item_size};
    CHECK_OK(tow_fill(&whole, expected, TOW_HOST, NULL));
}

static void draw_coefficient(copy_model *model, const int64_t *shape, int which, conversion_step *step) {
    static double numbers[INPUT_BYTES / 8];
    test_random *random = &model->random;
    tow_view *view = &step->values[which];
    int rank = step->dst.rank, axis = (int)random_between(random, 0, rank - 1);
    step->coefficients[which].value = (double)random_between(random, -3000, 3000) / 700;
    *(which ? &step->options.bias : &step->options.scale) = &step->coefficients[which];
    if (random_one_in(random, 3) || shape[axis] >= INPUT_BYTES / 8)
        return;
    set_type(random, view, random_one_in(random, 2) ? TOW_TYPE_FLOAT32 : draw_type(random));
    for (int64_t i = 0; i < shape[axis]; i++)
        numbers[i] = (double)random_between(random, -3000, 3000) / 700;
    write_row(model, which, numbers, shape[axis], view);
    view->rank = rank - axis;
    for (int i = 0; i < view->rank; i++)
        view->shape[i] = 1;
    view->shape[0] = random_one_in(random, 10) ? 1 : shape[axis];
    view->strides[0] = view->item_size;
    if (random_one_in(random, 5)) {
        view->offset += (view->shape[0] - 1) * view->item_size;
        view->strides[0] = -view->item_size;
    }
    step->coefficients[which].values = view;
}

/* The positions are a rotation, so that no two name one destination. */
static void draw_index(copy_model *model, int side, conversion_step *step) {
    static double numbers[INPUT_BYTES / 8];
    test_random *random = &model->random;
    int axis = (int)random_between(random, 0, step->dst.rank - 1);
    int64_t extent = step->dst.shape[axis], shift = random_between(random, 0, extent);
    if (extent >= INPUT_BYTES / 8)
        return;
    for (int64_t i = 0; i < extent; i++)
        numbers[i] = (double)((i + shift) % extent);
    tow_view *view = &step->positions[side];
    *view = (tow_view){.type = TOW_TYPE_INT32, .item_size = 4, .rank = 1, .shape = {extent}, .strides = {4}};
    write_row(model, 2 + side, numbers, extent, view);
    step->index[side] = (tow_index){axis, view};
    *(side ? &step->options.src_index : &step->options.dst_index) = &step->index[side];
    *(side ? &step->options.src_index_count : &step->options.dst_index_count) = 1;
}

static bool draw_views(copy_model *model, int64_t items, conversion_step *step) {
    test_random *random = &model->random;
    bool is_complex = random_one_in(random, 12);
    int rank = step->dst.rank = step->src.rank = (int)random_between(random, 1, MOST_RANK);
    int first = (int)random_between(random, 0, rank - 1);
    for (int i = 0; i < rank; i++) {
        int64_t extent =
            i == rank - 1 ? items : random_between(random, 1, random_one_in(random, 2) ? 5 : 200);
        extent = extent > items ? items : extent;
        extent -= extent > 8 && random_one_in(random, 2) ? extent % 4 : 0;
        step->dst.shape[(first + i) % rank] = step->src.shape[(first + i) % rank] = extent;
        items /= extent;
    }
    set_type(random, &step->dst,
             is_complex ? (tow_type)TOW_TYPE_COMPLEX64 + random_one_in(random, 2) : draw_type(random));
    set_type(random, &step->src,
             is_complex ? (tow_type)TOW_TYPE_COMPLEX64 + random_one_in(random, 2) : draw_type(random));
    if (!place_view(model, &step->dst, false) || !place_view(model, &step->src, true))
        return false;
    if (step->dst.item_size == step->src.item_size && random_one_in(random, 5)) {
        step->src.buffer = step->dst.buffer;
        step->src.offset = step->dst.offset;
        memcpy(step->src.strides, step->dst.strides, sizeof step->src.strides);
    }
    return true;
}

void conversion_draw(copy_model *model, int64_t items, conversion_step *step) {
    test_random *random = &model->random;
    do
        *step = (conversion_step){.options = {.size = sizeof step->options, .casting = TOW_CASTING_UNSAFE}};
    while (!draw_views(model, random_between(random, 1, items), step));
    step->options.flags = random_one_in(random, 4) ? TOW_COPY_SATURATE : 0;
    bool affine = random_one_in(random, 2);
    for (int i = 0; i < 2; i++) {
        if (affine && !random_one_in(random, 4) && (i == 0 || step->dst.type < TOW_TYPE_COMPLEX64))
            draw_coefficient(model, step->dst.shape, i, step);
        if (random_one_in(random, 8))
            draw_index(model, i, step);
    }
}

static uint64_t read_bits(const unsigned char *at, int64_t bytes) {
    uint64_t bits = 0;
    memcpy(&bits, at, (size_t)bytes);
    return bits;
}

static double coefficient_at(copy_model *model, const tow_coefficient *given, double absent, bool in_double,
                             const int64_t *position, int rank) {
    const tow_view *view = given ? given->values : NULL;
    if (!view)
        return given ? given->value : absent;
    int64_t offset = view->offset + (view->shape[0] > 1 ? position[rank - view->rank] * view->strides[0] : 0);
    tow__cast cast = {.dst = in_double ? TOW_TYPE_FLOAT64 : TOW_TYPE_FLOAT32,
                      .src = (uint8_t)view->type,
                      .src_swapped = view->byte_order};
    uint64_t bits =
        tow__convert_scalar(cast, read_bits(expected_of(model, view) + offset, view->item_size), 1, 0);
    return in_double ? (tow__float64){bits}.value : (tow__float32){(uint32_t)bits}.value;
}

static int64_t offset_at(copy_model *model, const tow_view *view, const tow_index *index,
                         const int64_t *position) {
    int64_t offset = view->offset;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t place = position[axis];
        if (index && index->axis == axis)
            place = (int64_t)read_bits(
                expected_of(model, index->positions) + index->positions->offset + 4 * place, 4);
        offset += place * view->strides[axis];
    }
    return offset;
}

static uint8_t real_type(tow_type type) {
    return (uint8_t)(type < TOW_TYPE_COMPLEX64 ? type : type - TOW_TYPE_COMPLEX64 + TOW_TYPE_FLOAT32);
}

static bool is_nan(tow__cast cast, uint64_t bits) {
    return tow__number_from_scalar(cast.dst, cast.dst_swapped ? tow__scalar_swap(cast.dst, bits) : bits)
        .is_nan;
}

static unsigned char *download(copy_model *model, tow_buffer *buffer) {
    tow_view from = {.buffer = buffer, .item_size = model->arena_bytes}, to = from;
    unsigned char *bytes = malloc((size_t)model->arena_bytes);
    CHECK_OK(tow_buffer_wrap(model->runtime, bytes, (uint64_t)model->arena_bytes, NULL, &to.buffer));
    CHECK_OK(tow_copy(&to, &from, TOW_HOST, NULL));
    tow_buffer_free(to.buffer);
    return bytes;
}

void conversion_apply(copy_model *model, const conversion_step *step) {
    const tow_view *dst = &step->dst, *src = &step->src;
    const tow_copy_options *options = &step->options;
    tow__cast cast = {real_type(dst->type),
                      real_type(src->type),
                      dst->byte_order,
                      src->byte_order,
                      options->flags & TOW_COPY_SATURATE,
                      options->scale || options->bias,
                      false};
    cast.in_double = !tow__scalar_fits_float32(cast.dst) || !tow__scalar_fits_float32(cast.src);
    int64_t dst_size = tow__scalar_bytes(cast.dst), src_size = tow__scalar_bytes(cast.src),
            position[MOST_RANK] = {0};
    unsigned char *before = malloc((size_t)model->arena_bytes), *got = download(model, dst->buffer),
                  *after = expected_of(model, dst);
    memcpy(before, expected_of(model, src), (size_t)model->arena_bytes);
    for (int axis = 0; axis < dst->rank;) {
        int64_t to = offset_at(model, dst, options->dst_index, position),
                from = offset_at(model, src, options->src_index, position);
        double scale = coefficient_at(model, options->scale, 1, cast.in_double, position, dst->rank);
        double bias = coefficient_at(model, options->bias, -0.0, cast.in_double, position, dst->rank);
        for (int64_t part = 0; part < dst->item_size / dst_size; part++, to += dst_size, from += src_size) {
            uint64_t wanted = tow__convert_scalar(cast, read_bits(before + from, src_size), scale, bias),
                     found = read_bits(got + to, dst_size);
            CHECK_THAT(found == wanted || (is_nan(cast, found) && is_nan(cast, wanted)),
                       "seed %llu, step %lld: %s %llx became %s %llx, not %llx (affine %d, saturate %d)",
                       (unsigned long long)model->seed, (long long)model->steps, tow__type_name(src->type),
                       (unsigned long long)read_bits(before + from, src_size), tow__type_name(dst->type),
                       (unsigned long long)found, (unsigned long long)wanted, cast.affine, cast.saturate);
            memcpy(after + to, &found, (size_t)dst_size);
        }
        for (axis = 0; axis < dst->rank && ++position[axis] == dst->shape[axis]; axis++)
            position[axis] = 0;
    }
    CHECK_THAT(memcmp(got, after, (size_t)model->arena_bytes) == 0,
               "seed %llu, step %lld: a byte outside the destination changed",
               (unsigned long long)model->seed, (long long)model->steps);
    free(before);
    free(got);
    model->steps++;
}
