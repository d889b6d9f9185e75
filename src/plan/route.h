/* Chooses how one transfer travels: through which stages, and with what staging between them. Pure functions.
 */
#ifndef TOW_PLAN_ROUTE_H
#define TOW_PLAN_ROUTE_H

#include "layout/chunk.h"
#include "plan/facts.h"

typedef enum tow__engine {
    TOW__ENGINE_HOST,     /* the calling thread, with the workers */
    TOW__ENGINE_CALLBACK, /* the same from a host function on a stream */
    TOW__ENGINE_DRIVER,   /* dense and pitched copies, as many as it takes; it cannot convert */
    TOW__ENGINE_KERNEL,
} tow__engine;

typedef struct tow__stage {
    tow__engine engine;
    tow__site site;    /* whose stream carries it */
    tow__device *peer; /* for a driver copy between devices: the other one */
    bool to_peer;
    bool crosses_link; /* a kernel with an end in pinned memory */
} tow__stage;

/* The staging between two stages: slots that chunks use in turn. For host memory, the location's site says
 * only whose pool it comes from. */
typedef struct tow__ring {
    tow__location location;
    tow__packing packing;
    int32_t slots;
} tow__ring;

enum {
    TOW__MAX_STAGES = 4,
    TOW__MAX_SLOTS = 4,
};

typedef struct tow__route {
    tow_route kind;
    const char *reason;
    int32_t stage_count;
    int32_t converter; /* the stage that converts, if the transfer does */
    tow__stage stages[TOW__MAX_STAGES];

    /* The rest is set only if there are several stages. Ring i lies between stages i and i + 1. */
    tow__ring rings[TOW__MAX_STAGES - 1];
    int64_t minor_run;
    tow__chunking chunking;
} tow__route;

/* Routes a transfer that is not empty and whose sides do not overlap. Fails only with TOW_ERROR_CAPTURE, for
 * a copy that the host would have to take part in. */
tow_status tow__route_choose(const tow__facts *facts, const tow__transfer *transfer, tow__route *out_route);

/* Makes a route of one stage. */
void tow__route_single(tow_route kind, tow__site site, const char *reason, tow__route *out_route);

/* The size of a chunk, for a pipeline that moves `bytes`. */
int64_t tow__route_chunk_budget(int64_t bytes, int64_t staging_limit);

/* Gives each ring as many slots as its two stages need, for `chunks` chunks. */
void tow__route_size_rings(tow__route *route, int64_t chunks);

/* The slots that a route has in the memory of one ring, which other rings may share. */
int64_t tow__route_count_slots(const tow__route *route, int ring);

/* The longest axis that a pitched copy can take as its rows, or -1. */
int tow__pitched_axis(const tow__layout *layout, uint64_t max_pitch);

const char *tow__route_name(tow_route kind);

#endif
