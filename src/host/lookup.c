#include "host/lookup.h"

#include "base/error.h"

#include <string.h>

int64_t tow__lookup_read(const tow__lookup *lookup, int64_t position, bool in_dst, tow__index_fault *fault) {
    if (!lookup->address)
        return position;
    union {
        int32_t narrow;
        int64_t wide;
    } index = {.wide = 0};
    memcpy(&index, (const void *)(lookup->address + (uint64_t)(position * lookup->stride)),
           (size_t)lookup->item_size);
    int64_t value = lookup->item_size == sizeof index.narrow ? index.narrow : index.wide;
    if (lookup->skips && value == lookup->skip)
        return -1;
    if (value >= -lookup->limit && value < lookup->limit)
        return lookup->check_only ? position : value < 0 ? value + lookup->limit : value;
    uint64_t where = (uint64_t)(lookup->first + position) << 8 | (uint64_t)lookup->axis << 2;
    if (fault)
        *fault = (tow__index_fault){value, where | (uint64_t)in_dst << 1 | 1};
    return -1;
}

static tow_status each(const tow__indexed_layout *layout, int count, uint64_t dst, uint64_t src,
                       tow__index_fault *fault, tow__position_visitor visit, const void *context) {
    if (count == 0)
        return visit(context, dst, src);
    const tow__indexed_axis *entry = &layout->axes[count - 1];
    for (int64_t i = 0; i < entry->axis.extent; i++) {
        int64_t to = tow__lookup_read(&entry->dst, i, true, fault);
        int64_t from = tow__lookup_read(&entry->src, i, false, fault);
        if (to >= 0 && from >= 0)
            TOW__TRY(each(layout, count - 1, dst + (uint64_t)(to * entry->axis.dst_stride),
                          src + (uint64_t)(from * entry->axis.src_stride), fault, visit, context));
    }
    return TOW_OK;
}

tow_status tow__lookup_each(const tow__indexed_layout *layout, tow__index_fault *fault,
                            tow__position_visitor visit, const void *context) {
    return each(layout, layout->count, layout->inner.dst, layout->inner.src, fault, visit, context);
}
