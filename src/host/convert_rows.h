/* Converts the items of a layout whose innermost axes are dense on both sides. */
#ifndef TOW_HOST_CONVERT_ROWS_H
#define TOW_HOST_CONVERT_ROWS_H

#include "host/chain.h"

/* How many items lie one after the other on both sides; 0 if the transfer has indices. */
int64_t tow__dense_row_items(const tow__transfer *transfer);

/* The transfer has no indices. With `stream`, a fence must follow. */
void tow__convert_rows(const tow__chain *chain, const tow__transfer *transfer, bool stream);

#endif
