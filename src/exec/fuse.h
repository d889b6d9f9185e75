/* Turns several copies that differ only in their addresses into one, with one more indexed axis. So a block
 * in each layer of a cache moves in one launch. */
#ifndef TOW_EXEC_FUSE_H
#define TOW_EXEC_FUSE_H

#include "exec/request.h"

/* Whether all that the checks and the planner found for `checked` holds for `pair` too, but for the views'
 * bounds. */
bool tow__pair_is_alike(const tow_copy_pair *pair, const tow_copy_pair *checked);

/* Whether fusing is possible for copies like this one, and worth while. */
bool tow__request_can_fuse(const tow__request *request, const tow_copy_pair *pair);

/* The indices of the new axis. It must outlive the request. */
typedef struct tow__fusion {
    int64_t *indices; /* of the destinations, and then of the sources */
    tow_buffer buffer;
} tow__fusion;

/* Makes the request for pairs[0] stand for `count` pairs that are alike and do not conflict. Free `indices`
 * afterwards, also if it fails. */
tow_status tow__request_fuse(tow__request *request, const tow_copy_pair *pairs, size_t count,
                             tow__fusion *out_fusion);

#endif
