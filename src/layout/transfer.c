#include "layout/transfer.h"

#include "layout/type.h"

int64_t tow__transfer_src_run(const tow__transfer *transfer) {
    return transfer->converts ? tow__type_size(transfer->conversion.src_type) : transfer->layout.inner.run;
}

int64_t tow__transfer_widest_bytes(const tow__transfer *transfer) {
    int64_t bytes = tow__indexed_layout_bytes(&transfer->layout);
    int64_t read = tow__transfer_src_run(transfer), written = transfer->layout.inner.run;
    if (read > written && __builtin_mul_overflow(bytes, read / written, &bytes))
        return INT64_MAX;
    return bytes;
}

/* An axis, and which of the two coefficients vary along it. */
typedef struct marked_axis {
    tow__axis axis;
    bool varies[2];
} marked_axis;

static void reverse(tow__layout *layout, marked_axis *marked, tow__coefficient *const *coefficients) {
    tow__axis *axis = &marked->axis;
    layout->dst += (uint64_t)axis->dst_stride * (uint64_t)(axis->extent - 1);
    layout->src += (uint64_t)axis->src_stride * (uint64_t)(axis->extent - 1);
    axis->dst_stride = (int64_t)-(uint64_t)axis->dst_stride;
    axis->src_stride = (int64_t)-(uint64_t)axis->src_stride;
    for (int c = 0; c < 2; c++) {
        if (marked->varies[c]) {
            coefficients[c]->address += (uint64_t)(coefficients[c]->stride * (axis->extent - 1));
            coefficients[c]->stride = -coefficients[c]->stride;
        }
    }
}

/* Lists the axes of two or more positions, turned and sorted by the destination's strides. */
static int sort_axes(tow__layout *layout, tow__coefficient *const *coefficients, marked_axis *out_axes) {
    int count = 0;
    for (int i = 0; i < layout->rank; i++) {
        marked_axis next = {layout->axes[i], {coefficients[0]->axis == i, coefficients[1]->axis == i}};
        if (next.axis.extent == 1)
            continue;
        if (next.axis.dst_stride < 0)
            reverse(layout, &next, coefficients);
        int at = count++;
        for (; at > 0 && out_axes[at - 1].axis.dst_stride > next.axis.dst_stride; at--)
            out_axes[at] = out_axes[at - 1];
        out_axes[at] = next;
    }
    return count;
}

static bool can_merge(const marked_axis *inner, const marked_axis *outer) {
    uint64_t extent = (uint64_t)inner->axis.extent;
    return !inner->varies[0] && !inner->varies[1] && !outer->varies[0] && !outer->varies[1] &&
           (uint64_t)inner->axis.dst_stride * extent == (uint64_t)outer->axis.dst_stride &&
           (uint64_t)inner->axis.src_stride * extent == (uint64_t)outer->axis.src_stride;
}

void tow__transfer_simplify(tow__transfer *transfer) {
    tow__layout *layout = &transfer->layout.inner;
    if (!transfer->converts) {
        tow__layout_simplify(layout);
        return;
    }
    tow__coefficient *coefficients[] = {&transfer->conversion.scale, &transfer->conversion.bias};
    marked_axis axes[TOW_MAX_RANK];
    int count = sort_axes(layout, coefficients, axes);
    for (int c = 0; c < 2; c++)
        coefficients[c]->axis =
            coefficients[c]->axis < TOW__INDEXED_AXIS ? TOW__NO_AXIS : coefficients[c]->axis;
    layout->rank = 0;
    for (int i = 0; i < count; i++) {
        if (i > 0 && can_merge(&axes[i - 1], &axes[i])) {
            layout->axes[layout->rank - 1].extent *= axes[i].axis.extent;
            continue;
        }
        for (int c = 0; c < 2; c++)
            coefficients[c]->axis = axes[i].varies[c] ? layout->rank : coefficients[c]->axis;
        layout->axes[layout->rank++] = axes[i].axis;
    }
    for (int c = 0; c < 2; c++)
        coefficients[c]->stride = coefficients[c]->axis == TOW__NO_AXIS ? 0 : coefficients[c]->stride;
}

void tow__transfer_lay_out_conversion(tow__transfer *transfer, const tow__operand *dst,
                                      const tow__operand *src) {
    tow__indexed_layout *layout = &transfer->layout;
    tow__layout *inner = &layout->inner;
    const tow_view *to = dst->view, *from = src->view;
    int32_t numbers[TOW_MAX_RANK]; /* each axis of the views, as the layout numbers it */
    uint32_t indexed = tow__indexed_axes_from_operands(layout, dst, src);
    inner->dst = dst->base + (uint64_t)to->offset;
    inner->src = src->base + (uint64_t)from->offset;
    inner->run = tow__type_size(transfer->conversion.dst_type);
    inner->rank = 0;
    if (to->item_size > inner->run)
        inner->axes[inner->rank++] = (tow__axis){2, inner->run, from->item_size / 2};
    for (int axis = to->rank - 1, count = 0; axis >= 0; axis--) {
        numbers[axis] = indexed >> axis & 1 ? TOW__INDEXED_AXIS + count++ : inner->rank;
        if (!(indexed >> axis & 1))
            inner->axes[inner->rank++] = (tow__axis){to->shape[axis], to->strides[axis], from->strides[axis]};
    }
    tow__coefficient *coefficients[] = {&transfer->conversion.scale, &transfer->conversion.bias};
    for (int c = 0; c < 2; c++)
        if (coefficients[c]->axis != TOW__NO_AXIS)
            coefficients[c]->axis = numbers[coefficients[c]->axis];
    tow__transfer_simplify(transfer);
}
