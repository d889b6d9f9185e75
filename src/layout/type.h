/* The types of items. Every function takes a valid tow_type. */
#ifndef TOW_LAYOUT_TYPE_H
#define TOW_LAYOUT_TYPE_H

#include "towpath.h"

enum {
    TOW__TYPE_COUNT = TOW_TYPE_COMPLEX128 + 1
};

/* In bytes; 0 for TOW_TYPE_BYTES. */
int32_t tow__type_size(tow_type type);

/* NumPy's name for it, such as "float32". */
const char *tow__type_name(tow_type type);

#endif
