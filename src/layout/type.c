#include "layout/type.h"

static const struct {
    const char *name;
    int32_t size;
} types[TOW__TYPE_COUNT] = {
    [TOW_TYPE_BYTES] = {"bytes", 0},
    [TOW_TYPE_BOOL] = {"bool", 1},
    [TOW_TYPE_INT8] = {"int8", 1},
    [TOW_TYPE_INT16] = {"int16", 2},
    [TOW_TYPE_INT32] = {"int32", 4},
    [TOW_TYPE_INT64] = {"int64", 8},
    [TOW_TYPE_UINT8] = {"uint8", 1},
    [TOW_TYPE_UINT16] = {"uint16", 2},
    [TOW_TYPE_UINT32] = {"uint32", 4},
    [TOW_TYPE_UINT64] = {"uint64", 8},
    [TOW_TYPE_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1},
    [TOW_TYPE_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [TOW_TYPE_FLOAT16] = {"float16", 2},
    [TOW_TYPE_BFLOAT16] = {"bfloat16", 2},
    [TOW_TYPE_FLOAT32] = {"float32", 4},
    [TOW_TYPE_FLOAT64] = {"float64", 8},
    [TOW_TYPE_COMPLEX64] = {"complex64", 8},
    [TOW_TYPE_COMPLEX128] = {"complex128", 16},
};

int32_t tow__type_size(tow_type type) {
    return types[type].size;
}

const char *tow__type_name(tow_type type) {
    return types[type].name;
}
