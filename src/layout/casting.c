#include "layout/casting.h"

#include "base/error.h"
#include "layout/type.h"

#include <inttypes.h>

/* In the order in which TOW_CASTING_SAME_KIND may go. */
typedef enum kind {
    BOOLEAN,
    UNSIGNED,
    SIGNED,
    FLOATING,
    COMPLEX
} kind;

static kind kind_of(tow_type type) {
    if (type >= TOW_TYPE_FLOAT8_E4M3FN)
        return type >= TOW_TYPE_COMPLEX64 ? COMPLEX : FLOATING;
    return type == TOW_TYPE_BOOL ? BOOLEAN : type >= TOW_TYPE_UINT8 ? UNSIGNED : SIGNED;
}

static tow_type real_type(tow_type type) {
    return type == TOW_TYPE_COMPLEX64    ? TOW_TYPE_FLOAT32
           : type == TOW_TYPE_COMPLEX128 ? TOW_TYPE_FLOAT64
                                         : type;
}

/* The least casting that allows the change. Like NumPy, it calls a 64-bit integer safe in a float64. */
static tow_casting casting_needed(const tow_view *dst, const tow_view *src) {
    if (dst->type == src->type)
        return dst->byte_order == src->byte_order || dst->item_size == 1 ? TOW_CASTING_NO : TOW_CASTING_EQUIV;
    if (kind_of(dst->type) < kind_of(src->type))
        return TOW_CASTING_UNSAFE;
    bool is_safe =
        src->type == TOW_TYPE_BOOL || dst->item_size > src->item_size || dst->type == TOW_TYPE_FLOAT64;
    return is_safe ? TOW_CASTING_SAFE : TOW_CASTING_SAME_KIND;
}

static const char *order_prefix(const tow_view *view) {
    return view->byte_order == TOW_BIG_ENDIAN ? "big-endian " : "";
}

static tow_status check_casting(const tow_view *dst, const tow_view *src, tow_casting casting) {
    static const char *const words[] = {"no", "equiv", "safe", "same_kind", "unsafe"};
    if ((kind_of(dst->type) == COMPLEX) != (kind_of(src->type) == COMPLEX)) {
        return tow__fail(TOW_ERROR_CASTING,
                         "cannot convert %s to %s: a complex type converts only to and from a complex type",
                         tow__type_name(src->type), tow__type_name(dst->type));
    }
    tow_casting needed = casting_needed(dst, src);
    if (needed <= casting)
        return TOW_OK;
    return tow__fail(TOW_ERROR_CASTING,
                     "cannot convert %s%s to %s%s with the casting \"%s\"; it takes \"%s\"",
                     order_prefix(src), tow__type_name(src->type), order_prefix(dst),
                     tow__type_name(dst->type), words[casting], words[needed]);
}

static tow_status read_coefficient(const tow_coefficient *given, const char *name, const tow__operand *dst,
                                   bool in_double, tow__coefficient *coefficient) {
    if (!given)
        return TOW_OK;
    const tow_view *values = given->values;
    if (!values) {
        coefficient->value = in_double ? given->value : (double)(float)given->value;
        return TOW_OK;
    }
    if (values->type == TOW_TYPE_BYTES || kind_of(values->type) == COMPLEX)
        return tow__fail(TOW_ERROR_CASTING, "%s has the type %s, but it needs a real one", name,
                         tow__type_name(values->type));
    if (values->rank > dst->view->rank)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%s has rank %d, so it does not broadcast to dst, which has rank %d", name,
                         values->rank, dst->view->rank);
    for (int i = 0; i < values->rank; i++) {
        int axis = dst->view->rank - values->rank + i;
        int64_t extent = tow__operand_extent(dst, axis);
        if (values->shape[i] != 1 && values->shape[i] != extent) {
            return tow__fail(
                TOW_ERROR_ARGUMENT,
                "%s has extent %" PRId64
                " on its axis %d, so it does not broadcast to axis %d of dst, of extent %" PRId64,
                name, values->shape[i], i, axis, extent);
        }
        if (values->shape[i] <= 1 || values->strides[i] == 0)
            continue;
        if (coefficient->axis != TOW__NO_AXIS)
            return tow__fail(TOW_ERROR_ARGUMENT,
                             "%s varies along axes %d and %d of dst, but it may vary along one only", name,
                             coefficient->axis, axis);
        coefficient->axis = axis;
        coefficient->stride = values->strides[i];
    }
    return TOW_OK;
}

static bool needs_double(tow_type type) {
    return tow__type_size(type) > 2 && type != TOW_TYPE_FLOAT32;
}

tow__conversion tow__conversion_between(tow_type dst, tow_type src, bool src_swapped) {
    return (tow__conversion){.dst_type = dst,
                             .src_type = src,
                             .src_swapped = src_swapped && tow__type_size(src) > 1,
                             .scale = {.value = 1, .axis = TOW__NO_AXIS},
                             .bias = {.value = -0.0, .axis = TOW__NO_AXIS}};
}

tow_status tow__conversion_choose(const tow__operand *dst, const tow__operand *src,
                                  const tow_copy_options *options, tow__transfer *out_transfer) {
    const tow_view *to = dst->view, *from = src->view;
    bool affine = options->scale || options->bias, saturate = options->flags & TOW_COPY_SATURATE;
    out_transfer->converts = false;
    if (!from)
        return affine ? tow__fail(TOW_ERROR_ARGUMENT, "options has a scale or a bias, but a fill takes none")
                      : TOW_OK;
    if (!to->type || !from->type)
        return affine ? tow__fail(TOW_ERROR_ARGUMENT, "%s has no type, which a scale or a bias needs",
                                  to->type ? "src" : "dst")
                      : TOW_OK;
    TOW__TRY(check_casting(to, from, options->casting));
    if (casting_needed(to, from) == TOW_CASTING_NO && !affine && !(saturate && kind_of(to->type) >= FLOATING))
        return TOW_OK;
    if (kind_of(to->type) == COMPLEX && options->bias)
        return tow__fail(TOW_ERROR_ARGUMENT, "dst is %s, and complex items take no bias",
                         tow__type_name(to->type));
    if (kind_of(to->type) == COMPLEX && to->rank == TOW_MAX_RANK)
        return tow__fail(TOW_ERROR_ARGUMENT, "dst has rank %d, but complex items convert up to rank %d",
                         to->rank, TOW_MAX_RANK - 1);

    tow__conversion *conversion = &out_transfer->conversion;
    *conversion = tow__conversion_between(real_type(to->type), real_type(from->type),
                                          from->byte_order == TOW_BIG_ENDIAN);
    conversion->dst_swapped = to->byte_order == TOW_BIG_ENDIAN && to->item_size > 1;
    conversion->saturate = saturate;
    conversion->affine = affine;
    conversion->in_double =
        affine && (needs_double(conversion->dst_type) || needs_double(conversion->src_type));
    out_transfer->converts = true;
    TOW__TRY(read_coefficient(options->scale, "scale", dst, conversion->in_double, &conversion->scale));
    return read_coefficient(options->bias, "bias", dst, conversion->in_double, &conversion->bias);
}
