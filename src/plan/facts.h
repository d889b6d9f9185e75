/* What the planner knows about the arrays and the stream of a copy. Pure functions. */
#ifndef TOW_PLAN_FACTS_H
#define TOW_PLAN_FACTS_H

#include "memory/runtime.h"

/* A device, and the runtime that lends streams and memory for it. Both are null for the host. */
typedef struct tow__site {
    tow_runtime *runtime;
    tow__device *device;
} tow__site;

enum {
    TOW__MAX_WORKERS = 3
}; /* the devices of the two ends, and the stream's */

/* The memory of one array: an end of the copy, its indices, a coefficient or a temporary. */
typedef struct tow__array {
    tow_memory memory;
    tow__site site; /* the device is null if the CPU may touch the memory; the runtime is the buffer's */
    /* Those of the copy's devices that may make the access which the copy needs. The rest are null. */
    const tow__device *reached_by[TOW__MAX_WORKERS];
    uint8_t low_bits;  /* of its address */
    bool overlaps_dst; /* for indices and coefficients: the copy may overwrite them */
    bool is_file;      /* it is planned as pageable memory, which only the calling thread's stage touches */
} tow__array;

static inline bool tow__array_is_reached(const tow__array *array, const tow__device *device) {
    return array->reached_by[0] == device || array->reached_by[1] == device || array->reached_by[2] == device;
}

/* Whether an array in host memory may be touched later, by work on a stream of `device` if there is one. */
static inline bool tow__array_is_pinned_for(const tow__array *array, const tow__device *device) {
    return array->memory != TOW_MEMORY_PAGEABLE && (!device || tow__array_is_reached(array, device));
}

/* What holds for every pass of one plan. */
typedef struct tow__setting {
    tow__site stream;
    bool capturing;
    bool is_confined; /* the caller has capped the multiprocessors */
    /* An earlier plan of this copy could not have such memory. */
    bool lacks_pinned;
    bool lacks_device_memory;
} tow__setting;

/* Memory, as one pass sees it. TOW_MEMORY_DEVICE is a GPU's; TOW_MEMORY_PINNED is host memory that the pass's
 * streams may touch later; TOW_MEMORY_PAGEABLE is all other host memory. */
typedef struct tow__location {
    tow_memory memory;
    tow__site site;
} tow__location;

static inline bool tow__location_equals(const tow__location *a, const tow__location *b) {
    return a->memory == b->memory && (a->memory != TOW_MEMORY_DEVICE || a->site.device == b->site.device);
}

/* What the choice of a route depends on, besides the transfer. */
typedef struct tow__facts {
    tow__location dst;
    tow__location src;
    tow__site worker;   /* a device that reaches both ends, if there is one to use */
    bool driver_stages; /* the driver's own copy between the two devices is sound without a grant */
    bool capturing;
    bool is_confined;
    bool guarded;          /* a source index may be bad or padding, so the last stage must look at it too */
    bool host_has_indices; /* all of them, if there are any */
    bool lacks_pinned;
    bool lacks_device_memory;
    uint8_t shift; /* the low bits of the distance from the source's array to the destination's */
    int64_t staging_limit;
} tow__facts;

/* Leaves the two facts about indices false. Fails for the memory of two GPU back ends. */
tow_status tow__facts_derive(const tow__array *dst, const tow__array *src, const tow__setting *setting,
                             tow__facts *out_facts);

#endif
