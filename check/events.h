/* The neutral stream of events that the race checker judges. A feed (the real driver's, or the simulator)
 * calls these in the order in which the program's driver calls succeeded, on the thread that made the call,
 * so that the engine can take its stack.
 *
 * Streams, events, contexts and pools are named by nonzero numbers of the feed's choosing, each kind apart.
 * Work that is being captured is not told; a graph's work is told at each launch. Every function may be
 * called from any thread, makes no driver call, and does nothing until check_start() has returned true. */
#ifndef CHECK_EVENTS_H
#define CHECK_EVENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts the engine if the process runs under the checker, and says whether it does. `feed` names the
 * source in reports. The engine finishes by itself at exit, and is off in a forked child. */
bool check_start(const char *feed);

/* Watches the host's own accesses to pinned and managed memory, unless the user has forbidden it. Unless the
 * feed's managed memory is ordinary pages, watching that needs a processor with protection keys. */
void check_watch_host(bool is_managed_ordinary);

/* For a feed that pays to see a kernel's accesses. check_wants_recording() may then say no, unless the user
 * has forbidden it. */
void check_allow_prediction(void);

/* Tells of any driver call, before it runs. `name` must stay valid. One made between check_callback_begin()
 * and check_callback_end() on the same thread is an error. */
void check_driver_call(const char *name);

/* ---- Streams and order ---- */

typedef enum check_stream_kind {
    CHECK_STREAM_NON_BLOCKING,
    CHECK_STREAM_BLOCKING,
    CHECK_STREAM_LEGACY,     /* one for each context; the engine adds its implicit order */
    CHECK_STREAM_PER_THREAD, /* one for each thread and context */
    CHECK_STREAM_GRAPH,      /* one branch of a graph; has no implicit order */
} check_stream_kind;

/* A stream must be told before its first use. `handle` is only shown. Destroying orders nothing. */
void check_stream_create(uint64_t id, check_stream_kind kind, uint64_t context, int device, uint64_t handle);
void check_stream_destroy(uint64_t stream);

/* Makes `green` a part of the context `whole`. Its streams then belong to both. */
void check_context_nest(uint64_t green, uint64_t whole);

typedef enum check_point_kind {
    CHECK_AT_STREAM,
    CHECK_AT_EVENT,   /* needs no creation; one that was never recorded is empty */
    CHECK_AT_CONTEXT, /* all of its streams */
    CHECK_AT_HOST,    /* only as `to` */
    CHECK_AT_OUTSIDE, /* only as `from`: another process, which may have waited for anything of ours */
} check_point_kind;

typedef struct check_point {
    check_point_kind kind;
    uint64_t id;
} check_point;

#define CHECK_STREAM(id) ((check_point){CHECK_AT_STREAM, (id)})
#define CHECK_EVENT(id) ((check_point){CHECK_AT_EVENT, (id)})
#define CHECK_CONTEXT(id) ((check_point){CHECK_AT_CONTEXT, (id)})
#define CHECK_HOST ((check_point){CHECK_AT_HOST, 0})
#define CHECK_OUTSIDE ((check_point){CHECK_AT_OUTSIDE, 0})

/* Whatever `from` holds now comes before whatever `to` does next. An event is replaced; the rest accumulate.
 *     record: stream to event      wait: event to stream      synchronise, or a successful query: any to host
 * From a stream to itself stands for work that touches nothing, which on a default stream still orders
 * others. While one thread blocks, others may queue more. To be exact, order into a spare event before
 * blocking, and from it to the host afterwards. */
void check_order(check_point from, check_point to);

/* A record that returned the error `reason`. Relying on the event before it is recorded again is an error. */
void check_record_failed(uint64_t stream, uint64_t event_id, const char *reason);
void check_event_destroy(uint64_t id);

/* Waits for the context, then ends its streams and all but its pool memory. */
void check_context_destroy(uint64_t id);

/* ---- Work ---- */

typedef enum check_mode {
    CHECK_READ,
    CHECK_WRITE,
    CHECK_UPDATE,   /* an atomic whose result is not used */
    CHECK_POLL,     /* a volatile or acquiring read */
    CHECK_SIGNAL,   /* a volatile or releasing write */
    CHECK_EXCHANGE, /* an atomic whose result is used */
    CHECK_MODES
} check_mode;

/* Exactly the bytes touched: `rows` runs of `width` bytes, `pitch` apart. With 0 or 1 rows, one run. */
typedef struct check_span {
    uint64_t address, width, pitch;
    uint32_t rows;
    check_mode mode;
} check_span;

typedef enum check_work_kind {
    CHECK_KERNEL,
    CHECK_COPY,  /* give both ends; memory in no known allocation is taken to be pageable */
    CHECK_BATCH, /* copies with no order among them */
    CHECK_FILL,
    CHECK_CALLBACK,    /* a host function; see check_callback_begin() */
    CHECK_WAIT_VALUE,  /* a stream memory operation, with a CHECK_POLL span */
    CHECK_WRITE_VALUE, /* likewise, with a CHECK_SIGNAL span */
} check_work_kind;

enum {
    /* The plain form of a copy or fill, told once it has returned. The engine knows which of these are
     * complete by then, so the feed must not add an order to the host. */
    CHECK_PLAIN = 1,
    /* More spans will come from check_work_spans(), and then check_work_done(). */
    CHECK_LATE = 2,
    CHECK_IN_GRAPH = 4,
    /* Even a pageable source is read in stream order, as a batch may ask. */
    CHECK_SOURCE_IN_ORDER = 8,
    /* A callback whose beginning and end will not be told. */
    CHECK_UNOBSERVED = 16,
    /* A kernel whose reads may be told up to 15 bytes too long: an asynchronous copy can pad with zeros. */
    CHECK_PADDED_READS = 32,
    /* Its spans were not observed. They follow from its `launch`, or the feed gives them as its best guess.
     */
    CHECK_PREDICTED = 64,
    /* A kernel with instructions that could wait on a flag, whether or not this launch runs them. */
    CHECK_MAY_WAIT = 128,
    /* A kernel that neither loops around its CHECK_POLL reads nor fences. A cache hint makes the same
     * instructions, so a long run of them is taken for plain reads. */
    CHECK_POLLS_ARE_HINTS = 256,
    /* A kernel that may start before the previous kernel of its stream ends, and never waits for that one. */
    CHECK_OVERLAPS = 512,
    /* Spans that come from tensor maps. If they are only predicted, recording would not tell more. */
    CHECK_THROUGH_MAPS = 1024,
    /* A kernel that never lets the next start before its own blocks have ended. Its reads are over by then,
     * but its writes need not be visible. */
    CHECK_NEVER_TRIGGERS = 2048,
    /* A kernel with atomics of the system's scope, which the host may use beside it. */
    CHECK_SYSTEM_ATOMICS = 4096,
    /* A recorded kernel whose later launches will all be recorded too, so that nothing need be learned. */
    CHECK_NEVER_PREDICTED = 8192,
    /* Guessed work through maps with at most one span, of which the kernel surely wrote a part. So a conflict
     * with other work that touches all of that span is sure too. */
    CHECK_WRITES_A_PART = 16384,
};

typedef struct check_launch {
    uint64_t kernel; /* a hash that names its code, or 0 if the feed has not met it yet */
    uint64_t shape;  /* a hash of its grid and blocks */
    uint64_t threads;
    const void *arguments; /* packed as the kernel gets them */
    size_t bytes;
} check_launch;

typedef struct check_work {
    check_work_kind kind;
    unsigned flags;
    uint64_t stream;
    const char *name; /* a kernel's symbol, or the driver call; copied */
    const check_span *spans;
    size_t span_count;
    const check_launch *launch; /* of a kernel, or null */
    uint64_t captured_at; /* of a graph's copy or fill: check_now() when its addresses were last set, or 0 */
} check_work;

/* Whether a kernel that is about to be queued should have its accesses recorded. If not, the feed may issue
 * it as CHECK_PREDICTED. The answer changes seldom, since a feed may need milliseconds to follow it. */
bool check_wants_recording(uint64_t stream, const check_launch *launch);

/* The present place in the order of issue. */
uint64_t check_now(void);

/* Queues work on a stream, and returns its number (0 if the engine is off). */
uint64_t check_work_issue(const check_work *work);

/* Spans may come in any order, and may touch or repeat. Tell them before the host learns of completion where
 * that is possible. `whole` is false if some accesses were not seen. */
void check_work_spans(uint64_t work, const check_span *spans, size_t count);
void check_work_done(uint64_t work, bool whole);

/* A kernel may reach host memory that its arguments do not show. To watch that memory, the engine must have
 * the kernel's spans before the program goes on. A feed that can wait for them offers each recorded kernel to
 * check_hold() before it tells any, and then keeps telling what comes back while check_is_holding() is true
 * on that thread. `is_new` says that the kernel, or its graph, has not been recorded before. */
void check_hold(uint64_t work, bool is_new);
bool check_is_holding(void);

/* Bracket a host function, on the thread that runs it. Its start tells the host that earlier work is done. */
void check_callback_begin(uint64_t work);
void check_callback_end(uint64_t work);

/* Bracket code in which this thread touches pinned memory on the device's behalf, so that the program is
 * not blamed. They nest, and cost next to nothing. */
void check_device_begin(void);
void check_device_end(void);

/* Bracket a call whose work may signal the host before it has been told. Another thread may rightly act on
 * that signal, so its accesses under pending work meanwhile count as unchecked. These cost next to nothing.
 */
void check_untold_begin(void);
void check_untold_end(void);

/* ---- Memory ---- */

typedef enum check_memory_kind {
    CHECK_MEMORY_DEVICE, /* plain, mapped, or a module's variable */
    CHECK_MEMORY_POOL,
    CHECK_MEMORY_MANAGED,
    CHECK_MEMORY_PINNED,
    CHECK_MEMORY_REGISTERED,
} check_memory_kind;

typedef struct check_memory {
    check_memory_kind kind;
    int device;
    uint64_t address, bytes;
    uint64_t context;
    uint64_t pool;   /* 0: grants are not checked */
    uint64_t stream; /* 0 unless the allocation is stream-ordered */
    /* Of a mapping: names the memory behind it, from its first byte on. Two with one name are aliases. */
    uint64_t physical;
} check_memory;

void check_allocate(const check_memory *memory);

/* `stream` is 0 for a plain free or an unregistration. Tell it while pinned memory can still be read, and
 * before another thread can be given the address. An unknown address is ignored. */
void check_free(uint64_t address, uint64_t stream);

/* Where the live allocation that holds `address` ends, or 0 if there is none. */
uint64_t check_allocation_end(uint64_t address);

/* Whether the address is allocated, or was when some work that is still awaited was issued. It may also be
 * true for memory that was freed earlier. */
bool check_was_allocated(uint64_t address);

/* Grants or revokes a peer device's access to a pool. */
void check_pool_access(uint64_t pool, int device, bool granted);

/* Its addresses may go to anything from now on, so a use of them no longer shows a use after a free. */
void check_pool_destroy(uint64_t pool);

/* ---- What a feed cannot see ---- */

typedef enum check_gap {
    CHECK_GAP_UNSEEN_KERNEL, /* not instrumented, or more accesses than could be recorded */
    CHECK_GAP_TENSOR_MAP,
    CHECK_GAP_ARRAY,
    CHECK_GAP_FLAGS,
    CHECK_GAP_OTHER_PROCESS,
    CHECK_GAP_HISTORY,
    CHECK_GAP_PINNED,
    CHECK_GAP_GRAPH,
    CHECK_GAP_UNKNOWN_MEMORY,
    CHECK_GAP_INEXACT,
    CHECK_GAP_UNFINISHED,
    CHECK_GAP_REPEAT,
    CHECK_GAP_HOST,
    CHECK_GAP_EARLY_LAUNCH,
    CHECK_GAP_CALL,
    CHECK_GAPS
} check_gap;

/* Counts one thing for the summary of what went unchecked. */
void check_unchecked(check_gap gap);

/* The feed cannot do its work, so the run must not be called clean. The first reason is kept. */
void check_trouble(const char *reason);

#endif
