/* Fails the Nth driver call, and the Nth host allocation, for every N of an open, a copy by each route and a
 * close. Each run must give a clear error or the right bytes, and leave nothing behind. */
#include "base/heap.h"
#include "support/buffers.h"

#include <string.h>
#include <unistd.h>

enum {
    SIDE = 48,
    ITEMS = SIDE * SIDE,
    HOST = -1,
    STAGING_LIMIT = 16384, /* small enough that a pipeline takes several chunks */
};

typedef enum place {
    DEVICE_0,
    DEVICE_1,
    PINNED,
    PAGEABLE,
    REGISTERED,
    IN_A_FILE,
} place;

typedef enum form {
    DENSE,
    CROPPED,
    TRANSPOSED,
    IN_PLACE, /* transposed onto itself */
    GATHERED,
    BATCHED,
    FILLED,
    BIASED,  /* transposed, with an array of coefficients */
    FUSED,   /* a batch of rows, each with the same indices */
    PAIRED,  /* the diagonal, backwards, to the first row */
    PLANNED, /* a batch that is prepared first */
} form;

typedef struct plan {
    const char *name;
    place dst;
    place src;
    form form;
    int32_t stream;
    tow_route route; /* 0 where tow_explain() does not apply */
    tow_peer_policy policy;
} plan;

static const plan plans[] = {
    {"host", PAGEABLE, PINNED, TRANSPOSED, HOST, TOW_ROUTE_HOST, TOW_PEERS_DISABLED},
    {"driver", DEVICE_0, REGISTERED, DENSE, 0, TOW_ROUTE_DRIVER, TOW_PEERS_DISABLED},
    {"cropped", PINNED, DEVICE_0, CROPPED, 0, 0, TOW_PEERS_DISABLED},
    {"kernel", DEVICE_0, DEVICE_0, TRANSPOSED, 0, TOW_ROUTE_KERNEL, TOW_PEERS_DISABLED},
    {"in place", DEVICE_0, DEVICE_0, IN_PLACE, 0, 0, TOW_PEERS_DISABLED},
    {"upload", DEVICE_0, PAGEABLE, TRANSPOSED, 0, TOW_ROUTE_PIPELINE, TOW_PEERS_DISABLED},
    {"blocking download", PAGEABLE, DEVICE_0, TRANSPOSED, HOST, TOW_ROUTE_PIPELINE, TOW_PEERS_DISABLED},
    {"gather", DEVICE_0, DEVICE_0, GATHERED, 0, TOW_ROUTE_KERNEL, TOW_PEERS_DISABLED},
    {"batch", DEVICE_0, PINNED, BATCHED, 0, 0, TOW_PEERS_DISABLED},
    {"fill", DEVICE_0, DEVICE_0, FILLED, 0, 0, TOW_PEERS_DISABLED},
    {"converting upload", DEVICE_0, PAGEABLE, BIASED, 0, TOW_ROUTE_PIPELINE, TOW_PEERS_DISABLED},
    {"batch with indices", PINNED, DEVICE_0, FUSED, 0, 0, TOW_PEERS_DISABLED},
    {"paired indices", DEVICE_0, DEVICE_0, PAIRED, 0, 0, TOW_PEERS_DISABLED},
    {"prepared batch", DEVICE_0, PAGEABLE, PLANNED, 0, 0, TOW_PEERS_DISABLED},
    {"load", DEVICE_0, IN_A_FILE, TRANSPOSED, 0, TOW_ROUTE_PIPELINE, TOW_PEERS_DISABLED},
    {"batch from a file", DEVICE_0, IN_A_FILE, BATCHED, 0, 0, TOW_PEERS_DISABLED},
    {"direct peer, required", DEVICE_1, DEVICE_0, TRANSPOSED, 1, TOW_ROUTE_KERNEL, TOW_PEERS_REQUIRED},
    {"direct peer, best effort", DEVICE_1, DEVICE_0, DENSE, 0, TOW_ROUTE_DRIVER, TOW_PEERS_BEST_EFFORT},
    {"staged peer", DEVICE_1, DEVICE_0, TRANSPOSED, 0, TOW_ROUTE_PIPELINE, TOW_PEERS_DISABLED},
};

typedef struct run {
    const plan *plan;
    bool explain;
    tow_runtime *runtime;
    tow_stream *stream;
    tow_view dst;
    tow_view src;
    tow_view positions;
    int unreleased;
    uint32_t host[2][ITEMS];
    int32_t indices[SIDE];
    uint32_t result[ITEMS];
} run;

#define TRY(call)                  \
    do {                           \
        tow_status tried = (call); \
        if (tried != TOW_OK)       \
            return tried;          \
    } while (0)

static void count_release(void *context) {
    ((run *)context)->unreleased--;
}

static tow_status wrap(run *self, void *address, uint64_t bytes, uint32_t flags, tow_buffer **out_buffer) {
    tow_wrap_options options = {
        .size = sizeof options, .flags = flags, .release = count_release, .context = self};
    TRY(tow_buffer_wrap(self->runtime, address, bytes, &options, out_buffer));
    self->unreleased++;
    return TOW_OK;
}

/* Item i starts as i + first. */
static tow_status make_array(run *self, place where, uint32_t *host, uint32_t first, tow_view *view) {
    const uint64_t bytes = sizeof self->result;
    for (uint32_t i = 0; i < ITEMS; i++)
        host[i] = i + first;
    if (where == IN_A_FILE) {
        FILE *file = tmpfile();
        CHECK(file && write(fileno(file), host, bytes) == (ssize_t)bytes);
        tow_status status = tow_buffer_wrap_file(self->runtime, fileno(file), 0, bytes, NULL, &view->buffer);
        CHECK(fclose(file) == 0);
        TRY(status);
    } else if (where >= PAGEABLE) {
        TRY(wrap(self, host, bytes, where == REGISTERED ? TOW_BUFFER_REGISTER : 0, &view->buffer));
    } else {
        TRY(tow_buffer_allocate(self->runtime, where == PINNED ? TOW_MEMORY_PINNED : TOW_MEMORY_DEVICE,
                                where == DEVICE_1, bytes, NULL, &view->buffer));
        TRY(tow_memcpy(self->runtime, tow_buffer_address(view->buffer), host, bytes, 0));
    }
    return tow_view_dense(view, view->buffer, 4, 2, (int64_t[]){SIDE, SIDE});
}

static uint32_t expected(form how, uint32_t row, uint32_t column) {
    uint32_t straight = row * SIDE + column, turned = column * SIDE + row;
    switch (how) {
    case CROPPED:
        return column < SIDE - 8 ? straight + ITEMS : straight;
    case TRANSPOSED:
        return turned + ITEMS;
    case BIASED:
        return turned + ITEMS - 1 - column;
    case FUSED:
        return (SIDE - 1 - row) * SIDE + SIDE - 1 - column + ITEMS;
    case IN_PLACE:
        return turned;
    case GATHERED:
    case BATCHED:
    case PLANNED:
        return (SIDE - 1 - row) * SIDE + column + ITEMS;
    case PAIRED:
        return row == 0 ? (SIDE - 1 - column) * (SIDE + 1) + ITEMS : straight;
    case FILLED:
        return column % 2 == 0 ? 7 : straight;
    default:
        return straight + ITEMS;
    }
}

static tow_status copy_rows_in_a_batch(run *self, const tow_copy_options *options) {
    static tow_view rows[SIDE][2];
    tow_copy_pair pairs[SIDE];
    for (int row = 0; row < SIDE; row++) {
        rows[row][0] = self->dst;
        rows[row][1] = self->src;
        CHECK_OK(tow_view_select(&rows[row][0], 0, row));
        CHECK_OK(tow_view_select(&rows[row][1], 0, -1 - row));
        pairs[row] = (tow_copy_pair){&rows[row][0], &rows[row][1]};
    }
    if (self->plan->form != PLANNED)
        return tow_copy_many(pairs, SIDE, self->stream, options);
    tow_plan *prepared;
    TRY(tow_plan_create(pairs, SIDE, options, &prepared));
    tow_status status = tow_plan_run(prepared, self->stream, NULL);
    tow_plan_free(prepared);
    return status;
}

/* One of the two indices is on the device, so that a kernel combines them. */
static tow_status copy_diagonal(run *self) {
    tow_view row = self->dst, on_device = self->positions;
    CHECK_OK(tow_view_select(&row, 0, 0));
    TRY(tow_buffer_allocate(self->runtime, TOW_MEMORY_DEVICE, 0, sizeof self->indices, NULL,
                            &on_device.buffer));
    tow_index indices[] = {{0, &self->positions}, {1, &on_device}};
    tow_copy_options options = {
        .size = sizeof options, .flags = TOW_COPY_SRC_PAIRED, .src_index = indices, .src_index_count = 2};
    tow_status status = tow_copy(&on_device, &self->positions, self->stream, NULL);
    if (status == TOW_OK)
        status = tow_copy(&row, &self->src, self->stream, &options);
    tow_buffer_free(on_device.buffer);
    return status;
}

static tow_status move(run *self) {
    form how = self->plan->form;
    tow_view dst = self->dst, src = how == IN_PLACE ? self->dst : self->src;
    tow_index index = {0, &self->positions};
    tow_copy_options options = {.size = sizeof options};
    tow_coefficient bias = {.values = &self->positions};
    if (how == FILLED) {
        CHECK_OK(tow_view_slice(&dst, 1, 0, SIDE, 2));
        return tow_fill(&dst, &(uint32_t){7}, self->stream, NULL);
    }
    if (how == TRANSPOSED || how == IN_PLACE || how == BIASED)
        CHECK_OK(tow_view_permute(&src, (int32_t[]){1, 0}));
    if (how == CROPPED) {
        CHECK_OK(tow_view_slice(&dst, 1, 0, SIDE - 8, 1));
        CHECK_OK(tow_view_slice(&src, 1, 0, SIDE - 8, 1));
    }
    if (how == GATHERED || how == FUSED || how == BIASED || how == PAIRED) {
        for (int i = 0; i < SIDE; i++)
            self->indices[i] = -1 - i;
        TRY(wrap(self, self->indices, sizeof self->indices, 0, &self->positions.buffer));
        CHECK_OK(tow_view_dense(&self->positions, self->positions.buffer, 4, 1, (int64_t[]){SIDE}));
        options.src_index = &index;
        options.src_index_count = how != BIASED;
    }
    if (how == BIASED) {
        dst.type = src.type = self->positions.type = TOW_TYPE_INT32;
        options.bias = &bias;
    }
    if (how == PAIRED)
        return copy_diagonal(self);
    if (how == BATCHED || how == FUSED || how == PLANNED)
        return copy_rows_in_a_batch(self, &options);
    tow_route_info info = {.size = sizeof info};
    if (self->explain && self->plan->route) {
        CHECK_OK(tow_explain(&dst, &src, self->stream, &options, &info));
        CHECK_THAT(info.route == self->plan->route, "the route is %u: %s", info.route, info.reason);
    }
    return tow_copy(&dst, &src, self->stream, &options);
}

static tow_status open_and_copy(run *self) {
    const plan *what = self->plan;
    tow_runtime_options options = {
        .size = sizeof options,
        .peer_policy = what->policy,
        .devices = (int32_t[]){0, 1},
        .device_count = what->dst == DEVICE_1 ? 2 : 1,
        .host_threads = 1,
        .staging_limit = STAGING_LIMIT,
    };
    TRY(tow_open(&options, &self->runtime));
    if (what->stream != HOST)
        TRY(tow_stream_create(self->runtime, what->stream, &self->stream));
    TRY(make_array(self, what->dst, self->host[0], 0, &self->dst));
    TRY(make_array(self, what->src, self->host[1], ITEMS, &self->src));
    TRY(move(self));
    TRY(tow_memcpy(self->runtime, self->result, tow_view_address(&self->dst), sizeof self->result, 0));
    for (uint32_t i = 0; i < ITEMS; i++)
        CHECK_EQUAL(self->result[i], expected(what->form, i / SIDE, i % SIDE));
    return TOW_OK;
}

static char trial[128];

static void say_which_trial(void) {
    if (trial[0])
        fprintf(stderr, "in the trial: %s\n", trial);
}

static void check_clear(tow_status status) {
    bool clear = strncmp(tow_error_message(), "tow_", 4) == 0 && strchr(tow_error_message(), ':')[2] != '\0';
    CHECK_THAT(status == TOW_OK || (status != TOW_BUSY && status != TOW_ERROR_ARGUMENT && clear), "%d: %s",
               status, tow_error_message());
}

static tow_status run_once(const plan *what, bool explain) {
    static run self;
    self = (run){.plan = what, .explain = explain};
    tow_status status = open_and_copy(&self);
    if (status != TOW_OK)
        check_clear(status);
    tow_buffer_free(self.dst.buffer);
    tow_buffer_free(self.src.buffer);
    tow_buffer_free(self.positions.buffer);
    tow_stream_free(self.stream);
    tow_status closed = self.runtime ? tow_close(self.runtime) : TOW_OK;
    if (closed != TOW_OK)
        check_clear(closed);
    CHECK_EQUAL(self.unreleased, 0);
    return status;
}

typedef enum failure {
    DRIVER_CALL,
    DRIVER_MEMORY,
    HOST_ALLOCATION,
    FAILURES,
} failure;

static void sweep(const plan *what, failure kind) {
    static const char *const names[] = {"driver call", "driver call, as out of memory,", "host allocation"};
    tow_sim_counts before = simulator_counts();
    int errors = 0;
    for (int nth = 1;; nth++) {
        snprintf(trial, sizeof trial, "%s, failing %s %d", what->name, names[kind], nth);
        if (kind == HOST_ALLOCATION)
            simulator_configure("seed=%d", nth);
        else
            simulator_configure("seed=%d fail=any:%d%s", nth, nth, kind == DRIVER_MEMORY ? ":2" : "");
        tow__heap_fail_at(kind == HOST_ALLOCATION ? nth : 0);
        tow_status status = run_once(what, false);
        tow_sim_counts after = simulator_counts();
        bool fired = kind == HOST_ALLOCATION ? tow__heap_fail_at(0) == 0 : after.injected_failures > 0;
        snprintf(trial + strlen(trial), sizeof trial - strlen(trial), " (%s)", after.failed_call);
        CHECK(after.fault == 0 && after.complaints == 0 && after.pending_operations == 0);
        CHECK_NOTHING_LEFT(&before);
        errors += status != TOW_OK;
        if (!fired) {
            CHECK(status == TOW_OK && errors > 0);
            printf("%s: each %s of %d failed; %d gave an error\n", what->name, names[kind], nth - 1, errors);
            return;
        }
    }
}

int main(int argc, char **argv) {
    CHECK(test_backend() != TOW_BACKEND_CPU && native_simulator() && atexit(say_which_trial) == 0);
    for (size_t i = 0; i < sizeof plans / sizeof *plans; i++) {
        if (argc > 1 && strcmp(argv[1], plans[i].name) != 0)
            continue;
        snprintf(trial, sizeof trial, "%s, with no failure", plans[i].name);
        simulator_configure("%s", "");
        CHECK_OK(run_once(&plans[i], true));
        for (failure kind = 0; kind < FAILURES; kind++)
            sweep(&plans[i], kind);
    }
    trial[0] = '\0';
    return 0;
}
