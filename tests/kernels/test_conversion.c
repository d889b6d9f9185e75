/* The scalar definition of conversion, against values worked out from the formats and against the CPU's own
 * conversions. */
#include "kernels/conversion.h"
#include "support/check.h"
#include "support/random.h"

#include <math.h>

static uint64_t convert(tow_type dst, tow_type src, uint64_t bits, bool saturate) {
    tow__cast cast = {.dst = (uint8_t)dst, .src = (uint8_t)src, .saturate = saturate};
    return tow__convert_scalar(cast, bits, 0, 0);
}

static uint64_t from_double(tow_type dst, double value, bool saturate) {
    return convert(dst, TOW_TYPE_FLOAT64, (tow__float64){.value = value}.bits, saturate);
}

static double to_double(tow_type src, uint64_t bits) {
    return (tow__float64){convert(TOW_TYPE_FLOAT64, src, bits, false)}.value;
}

/* The nearest doubles on either side of a tie would fall on it if they were rounded to float32 first. */
static void check_every_tie(tow_type type, uint64_t largest_bits, double least, double largest) {
    CHECK(to_double(type, 1) == least && to_double(type, largest_bits) == largest);
    for (uint64_t bits = 0; bits <= largest_bits; bits++) {
        double value = to_double(type, bits);
        double step =
            bits < largest_bits ? to_double(type, bits + 1) - value : value - to_double(type, bits - 1);
        CHECK_EQUAL(from_double(type, value, false), bits);
        CHECK_EQUAL(from_double(type, nextafter(value + step / 2, 0), false), bits);
        CHECK_EQUAL(from_double(type, value + step / 2, false), bits + bits % 2);
        CHECK_EQUAL(from_double(type, nextafter(value + step / 2, INFINITY), false), bits + 1);
    }
    CHECK(to_double(type, from_double(type, -INFINITY, true)) == -largest);
    CHECK(isnan(to_double(type, from_double(type, NAN, true))));
    double overflow = to_double(type, from_double(type, -1e300, false));
    CHECK(type == TOW_TYPE_FLOAT8_E4M3FN ? isnan(overflow) : overflow == -INFINITY);
}

static void check_against_the_cpu(void) {
    test_random random = {1};
    for (int i = 0; i < 200000; i++) {
        uint64_t bits = random_next(&random) >> random_between(&random, 0, 63)
                                                    << random_between(&random, 0, 63);
        CHECK_EQUAL(convert(TOW_TYPE_FLOAT32, TOW_TYPE_UINT64, bits, false),
                    (tow__float32){.value = (float)bits}.bits);
        CHECK(to_double(TOW_TYPE_INT64, bits) == (double)(int64_t)bits);
        CHECK_EQUAL(convert(TOW_TYPE_INT16, TOW_TYPE_INT64, bits, false), (uint16_t)bits);
        double value = ldexp((double)(int64_t)bits, (int)random_between(&random, -220, 60));
        CHECK_EQUAL(from_double(TOW_TYPE_FLOAT32, value, false), (tow__float32){.value = (float)value}.bits);
        if (fabs(value) < 0x1p63)
            CHECK_EQUAL(from_double(TOW_TYPE_INT64, value, false), (int64_t)value);
    }
}

static void check_integers_out_of_range(void) {
    CHECK_EQUAL(from_double(TOW_TYPE_INT8, -1e9, false), 0x80);
    CHECK_EQUAL(from_double(TOW_TYPE_UINT8, -3, false), 0);
    CHECK_EQUAL(from_double(TOW_TYPE_INT64, 0x1p63, false), INT64_MAX);
    CHECK_EQUAL(from_double(TOW_TYPE_UINT64, INFINITY, false), UINT64_MAX);
    CHECK_EQUAL(from_double(TOW_TYPE_INT32, NAN, false), 0);
    CHECK_EQUAL(from_double(TOW_TYPE_BOOL, NAN, false), 1);
    CHECK_EQUAL(from_double(TOW_TYPE_BOOL, -0.0, false), 0);
    CHECK_EQUAL(convert(TOW_TYPE_UINT16, TOW_TYPE_INT8, 0xff, false), 0xffff);
    CHECK_EQUAL(convert(TOW_TYPE_UINT16, TOW_TYPE_INT8, 0xff, true), 0);
    CHECK_EQUAL(convert(TOW_TYPE_INT8, TOW_TYPE_BOOL, 7, false), 1);
}

static void check_affine_and_byte_order(void) {
    tow__cast cast = {.dst = TOW_TYPE_FLOAT32, .src = TOW_TYPE_INT16, .src_swapped = true, .affine = true};
    /* 4097 squared is odd and has 25 bits, so a product that was rounded by itself would leave 0. */
    CHECK((tow__float32){(uint32_t)tow__convert_scalar(cast, 0x0110, 4097, -16785408)}.value == 1);
    cast = (tow__cast){.dst = TOW_TYPE_FLOAT16, .src = TOW_TYPE_FLOAT16, .dst_swapped = true};
    CHECK_EQUAL(tow__convert_scalar(cast, 0x7c01, 0, 0), 0x017c);
}

int main(void) {
    check_every_tie(TOW_TYPE_FLOAT8_E4M3FN, 0x7e, 0x1p-9, 448);
    check_every_tie(TOW_TYPE_FLOAT8_E5M2, 0x7b, 0x1p-16, 57344);
    check_every_tie(TOW_TYPE_FLOAT16, 0x7bff, 0x1p-24, 65504);
    check_every_tie(TOW_TYPE_BFLOAT16, 0x7f7f, 0x1p-133, 0x1.fep127);
    check_against_the_cpu();
    check_integers_out_of_range();
    check_affine_and_byte_order();
    return 0;
}
