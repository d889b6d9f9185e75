#include "host/chain.h"

#include "host/loops/loops.h"

static const tow__steps *current_steps(void) {
#if defined(__x86_64__)
    if (tow__loops_current() == &tow__loops_avx2 && __builtin_cpu_supports("fma"))
        return &tow__steps_avx2;
#endif
    return &tow__steps_baseline;
}

/* A chain while it is made, and the type that its latest step gives. */
typedef struct builder {
    const tow__steps *steps;
    tow__chain *chain;
    tow_type type;
} builder;

static void add(builder *so_far, tow__step_loop *step, tow_type type) {
    so_far->chain->steps[so_far->chain->count++] = step;
    so_far->type = type;
}

/* Goes through float32 where a pair has no step of its own. That is exact for the pairs that get here. */
static void add_conversion(builder *so_far, tow_type type) {
    if (so_far->type != type && !so_far->steps->convert[type][so_far->type] &&
        so_far->type != TOW_TYPE_FLOAT32)
        add(so_far, so_far->steps->convert[TOW_TYPE_FLOAT32][so_far->type], TOW_TYPE_FLOAT32);
    if (so_far->type != type)
        add(so_far, so_far->steps->convert[type][so_far->type], type);
}

static void add_to_integer(builder *so_far, tow__cast cast) {
    bool from_float = tow__scalar_is_float(so_far->type);
    if (cast.dst == TOW_TYPE_BOOL) {
        add_conversion(so_far, cast.dst);
    } else if (!from_float && !cast.saturate) {
        tow_type as_unsigned = TOW_TYPE_UINT8 + (tow_type)__builtin_ctz(tow__scalar_bytes(cast.dst));
        add(so_far, so_far->steps->convert[as_unsigned][so_far->type], cast.dst);
    } else if (!from_float && tow__scalar_bytes(so_far->type) == 8) {
        add(so_far, so_far->steps->any, cast.dst);
    } else {
        bool fits =
            tow__scalar_fits_float32(so_far->type) && so_far->steps->convert[cast.dst][TOW_TYPE_FLOAT32];
        add_conversion(so_far, fits ? TOW_TYPE_FLOAT32 : TOW_TYPE_FLOAT64);
        add_conversion(so_far, cast.dst);
    }
}

static void add_to_float(builder *so_far, tow__cast cast) {
    bool is_wide = cast.dst == TOW_TYPE_FLOAT64;
    if (cast.dst < TOW_TYPE_FLOAT32 && !tow__scalar_fits_float32(so_far->type)) {
        /* float64 rounds only such integers as overflow every narrow type but bfloat16. */
        if (cast.dst == TOW_TYPE_BFLOAT16 &&
            (so_far->type == TOW_TYPE_INT64 || so_far->type == TOW_TYPE_UINT64)) {
            add(so_far, so_far->steps->any, cast.dst);
            return;
        }
        add_conversion(so_far, TOW_TYPE_FLOAT64);
        add(so_far, so_far->steps->round_to_odd, TOW_TYPE_FLOAT32);
    }
    add_conversion(so_far, is_wide ? TOW_TYPE_FLOAT64 : TOW_TYPE_FLOAT32);
    if (cast.saturate && cast.dst >= TOW_TYPE_BFLOAT16)
        add(so_far, so_far->steps->clamp[is_wide], so_far->type);
    add_conversion(so_far, cast.dst);
}

static void add_swap(builder *so_far) {
    add(so_far, so_far->steps->swap[__builtin_ctz(tow__scalar_bytes(so_far->type)) - 1], so_far->type);
}

void tow__chain_make(const tow__conversion *conversion, tow__chain *out_chain) {
    tow__cast cast = tow__cast_of(conversion);
    builder so_far = {current_steps(), out_chain, cast.src};
    out_chain->cast = cast;
    out_chain->count = 0;
    out_chain->scale = so_far.steps->scale[cast.in_double];
    if (cast.src_swapped)
        add_swap(&so_far);
    if (cast.affine) {
        add_conversion(&so_far, cast.in_double ? TOW_TYPE_FLOAT64 : TOW_TYPE_FLOAT32);
        add(&so_far, NULL, so_far.type);
    }
    if (!tow__cast_keeps_bits(cast))
        (tow__scalar_is_float(cast.dst) ? add_to_float : add_to_integer)(&so_far, cast);
    if (cast.dst_swapped)
        add_swap(&so_far);
}

void tow__chain_run(const tow__chain *chain, void *dst, const void *src, size_t count,
                    const tow__row_coefficients *coefficients) {
    _Alignas(TOW__LINE_BYTES) double rows[2][TOW__CHAIN_ITEMS];
    for (int i = 0; i < chain->count; i++) {
        void *next = i == chain->count - 1 ? dst : rows[i % 2];
        if (chain->steps[i])
            chain->steps[i](next, src, count, chain->cast);
        else
            chain->scale(next, src, count, coefficients->scale, coefficients->bias, coefficients->per_item);
        src = next;
    }
}
