/* The table that each vendor fills. An entry translates one request into the vendor's call and returns the
 * vendor's code; it checks nothing, keeps no count and writes no message. Making a device current, capture
 * modes, errors, faults, forks, stream ids and split devices are handled once, by the files beside this one.
 *
 * Entries from `relax_capture` down run with their device current. Those marked optional may be null. */
#ifndef TOWPATH_BACKEND_DRIVER_H
#define TOWPATH_BACKEND_DRIVER_H

#include "backend/backend.h"
#include "kernels/catalog.h"

/* A vendor's result: 0 for success. */
typedef int tow__code;

/* What a code means to us. */
typedef enum tow__outcome {
    TOW__OUTCOME_SUCCESS,
    TOW__OUTCOME_NOT_READY,
    TOW__OUTCOME_ALREADY_DONE, /* the grant, or the registration, exists */
    TOW__OUTCOME_INVALID_VALUE,
    TOW__OUTCOME_OUT_OF_MEMORY,
    TOW__OUTCOME_UNSUPPORTED,
    TOW__OUTCOME_CAPTURE,
    TOW__OUTCOME_FAULT, /* sticky */
    TOW__OUTCOME_SHUT_DOWN,
    TOW__OUTCOME_FAILED,
} tow__outcome;

/* Where a device lives. Several share one `gpu` only under TOWPATH_SPLIT_DEVICE. */
typedef struct tow__place {
    int32_t gpu;         /* the vendor's ordinal */
    bool is_own_context; /* a context made for a split device, not the primary one */
    void *context;       /* set by open_context; a vendor without contexts may leave it null */
} tow__place;

/* What enter() changed, for leave(). */
typedef struct tow__visit {
    bool has_switched;
    int32_t previous_gpu;
    void *previous_context;
} tow__visit;

typedef struct tow__capture_state {
    uint64_t id; /* 0 outside a capture */
    bool is_invalid;
    void *graph;
} tow__capture_state;

/* One mapping of virtual memory. All zero if there is none at the address. */
typedef struct tow__mapping {
    tow_access access; /* 0, TOW_READ or TOW_WRITE */
    uint64_t end;      /* UINT64_MAX if the driver does not say */
} tow__mapping;

typedef struct tow__driver {
    const char *visible_variable;
    bool can_split;                                /* open_context honours is_own_context */
    bool peer_copy_leaves_stream;                  /* see tow__backend */
    bool destroying_stream_waits;                  /* so it is put off until the stream is idle */
    bool legacy_stream_is_null;                    /* callers are not to be handed TOW_NATIVE_LEGACY */
    bool (*events_read_streams)(uint32_t version); /* optional; see relay.h */

    /* Optional: a quick look, without the driver. If false, the driver is loaded only when asked for by name.
     */
    bool (*may_have_device)(void);

    /* Loads and starts the driver, and fails as tow__backend_load() does; it is tried again after a failure.
     * Sets `out_version` as soon as it is known, even if it then fails. */
    tow_status (*load)(uint32_t *out_version, int32_t *out_gpu_count);
    void (*list_targets)(char *text, size_t capacity); /* optional; kernel_targets, with no driver loaded */
    tow__outcome (*classify)(tow__code code);
    void (*explain)(tow__code code, char *text, size_t capacity);

    /* Fills everything below `ordinal`. Sets has_kernels if load_kernels is worth trying. */
    tow__code (*describe_device)(int32_t gpu, tow__device *device);
    tow__code (*open_context)(tow__place *place); /* leaves the thread's current device alone */
    tow__code (*close_context)(const tow__place *place);
    tow__code (*enter)(const tow__place *place, tow__visit *visit);
    tow__code (*leave)(const tow__visit *visit); /* only if has_switched */

    /* Optional. A default stream's handle means another stream in each context. If the context that was
     * current before the visit is another one on the same GPU, such as a green context, this makes our
     * `stream` wait for that context's (`inward`), or the reverse. */
    tow__code (*link_default_streams)(const tow__place *place, const tow__visit *visit, void *stream,
                                      bool inward);

    /* Called with any device current, or none. `device` receives a vendor's ordinal, and `out_context` the
     * owning context if there is one. If pinned memory gets no device address, it is asked again with a
     * device current. */
    tow__code (*describe_pointer)(const void *address, tow__pointer *pointer, void **out_context);

    /* Optional, as a group. relax_capture sets the thread's mode to relaxed, and gives the old one. */
    tow__code (*relax_capture)(int *out_mode);
    tow__code (*restore_capture)(int mode);
    tow__code (*query_capture)(void *stream, tow__capture_state *capture);
    tow__code (*keep_with_graph)(void *graph, void (*release)(void *context), void *context);

    /* Optional, as a group. TOW__OUTCOME_UNSUPPORTED from load_module leaves the device without kernels. */
    tow__code (*load_module)(const tow__device *device, tow__module which, void **out_module, char *log,
                             size_t log_capacity);
    tow__code (*find_kernel)(void *module, const char *name, void **out_kernel);
    tow__code (*unload_module)(void *module);
    tow__code (*launch)(void *stream, void *kernel, uint32_t blocks, uint32_t threads, const void *argument,
                        size_t bytes);

    tow__code (*free_bytes)(uint64_t *out_bytes);
    tow__code (*synchronize)(void);

    /* A stream is a real handle, TOW_NATIVE_LEGACY or TOW_NATIVE_PER_THREAD; `locate_stream` and `stream_id`
     * get only real ones. `out_gpu` may be -1 if unknown. stream_id is optional, may answer
     * TOW__OUTCOME_UNSUPPORTED, and its ids are below 2^56. */
    tow__code (*create_stream)(int32_t priority, void **out_stream);
    tow__code (*destroy_stream)(void *stream);
    tow__code (*locate_stream)(void *stream, int32_t *out_gpu, void **out_context);
    tow__code (*stream_id)(void *stream, uint64_t *out_id);
    tow__code (*query_stream)(void *stream);
    tow__code (*synchronize_stream)(void *stream);
    tow__code (*call)(void *stream, void (*function)(void *context), void *context);
    tow__code (*wait)(void *stream, void *event);

    tow__code (*create_event)(void **out_event);
    tow__code (*destroy_event)(void *event);
    tow__code (*record)(void *event, void *stream);
    tow__code (*query_event)(void *event);
    tow__code (*synchronize_event)(void *event);
    tow__code (*wait_for_event)(void *event, int64_t nanoseconds); /* optional; else it is polled */

    tow__code (*allocate)(uint64_t bytes, void **out_address);
    tow__code (*free)(void *address);
    tow__code (*allocate_pinned)(uint64_t bytes, void **out_address);
    tow__code (*free_pinned)(void *address);
    tow__code (*register_host)(void *address, uint64_t bytes, bool read_only);
    tow__code (*unregister_host)(void *address);
    tow__code (*mapped_access)(int32_t gpu, const void *address, tow__mapping *out_mapping); /* optional */

    /* Needed only by devices that have pools. */
    tow__code (*create_pool)(int32_t gpu, void **out_pool);
    tow__code (*configure_pool)(void *pool); /* as tow__driver_pool_create() promises */
    tow__code (*destroy_pool)(void *pool);
    tow__code (*default_pool)(int32_t gpu, void **out_pool);
    tow__code (*pool_allocate)(void *pool, void *stream, uint64_t bytes, void **out_address);
    tow__code (*pool_free)(void *stream, void *address);
    tow__code (*trim_pool)(void *pool, uint64_t keep_bytes);

    /* Optional, as a group: without them no device reaches another, and no pool is granted. */
    tow__code (*can_reach)(int32_t gpu, int32_t owner_gpu, bool *out_possible);
    tow__code (*grant)(const tow__place *owner);
    tow__code (*revoke)(const tow__place *owner);

    /* Optional, as a group. A vendor has them if its pools can be met, even as foreign memory. */
    tow__code (*set_pool_access)(void *pool, int32_t gpu, bool is_granted);
    tow__code (*get_pool_access)(void *pool, int32_t gpu, bool *out_granted);

    tow__code (*copy)(void *stream, void *dst, const void *src, uint64_t bytes);
    tow__code (*copy_peer)(void *stream, void *dst, const tow__place *dst_place, const void *src,
                           const tow__place *src_place, uint64_t bytes);
    tow__code (*copy_pitched)(void *stream, const tow__pitched_copy *copy);
} tow__driver;

extern const tow__driver tow__cpu_driver;
extern const tow__driver tow__cuda_driver;
extern const tow__driver tow__hip_driver;

#endif
