/* Memory, the driver's copies, peers and split devices behave alike on every back end. */
#include "../backend/fixture.h"

#include <sys/mman.h>

enum {
    BYTES = 1 << 16
};

static tow__device *device;
static tow__queue queue;

static void check_described(const char *base, tow__pointer_kind kind, int32_t owner) {
    const char *insides[] = {base, base + 1000, base + BYTES - 1};
    for (int i = 0; i < 3; i++) {
        tow__pointer pointer = described(device, insides[i]);
        CHECK_EQUAL(pointer.kind, kind);
        CHECK_EQUAL(pointer.device, owner);
        CHECK(pointer.base == base && pointer.device_address == insides[i]);
        CHECK_EQUAL(pointer.bytes, BYTES);
    }
    CHECK_EQUAL((uintptr_t)base % 256, 0);
}

static void memory_is_told_apart(void) {
    char *plain = new_plain(device, BYTES), *pinned = new_pinned(device, BYTES);
    check_described(plain, TOW__POINTER_PLAIN, 0);
    check_described(pinned, TOW__POINTER_PINNED, -1);
    tow__pointer pageable = described(device, (const void *)&plain);
    CHECK(pageable.kind == TOW__POINTER_PAGEABLE && pageable.device == -1 && !pageable.device_address);
    tow__device_free(device, plain);
    tow__device_free_pinned(device, pinned);

    void *address = NULL;
    CHECK_ERROR(tow__device_allocate(device, UINT64_C(1) << 46, &address), TOW_ERROR_OUT_OF_MEMORY,
                "70368744177664 bytes");
    CHECK(address == NULL);
    CHECK_OK(tow__device_check(device));
}

static void callers_memory_is_registered(void) {
    char *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    for (int read_only = 0; read_only < 2; read_only++) {
        CHECK_OK(tow__device_register(device, pages, BYTES, read_only));
        tow__pointer pointer = described(device, pages + 100);
        CHECK(pointer.kind == TOW__POINTER_PINNED && pointer.device_address != NULL);
        CHECK(pointer.base == pages && pointer.bytes == BYTES);
        CHECK_ERROR(tow__device_register(device, pages + BYTES / 2, 100, false), TOW_ERROR_ARGUMENT,
                    "already");
        tow__device_unregister(device, pages);
        CHECK_EQUAL(described(device, pages).kind, TOW__POINTER_PAGEABLE);
    }
    munmap(pages, BYTES);
}

static void *from_new_pool(const tow__queue *on, tow__driver_pool *out_pool) {
    void *address = NULL;
    CHECK_OK(tow__driver_pool_create(on->device, out_pool));
    CHECK_OK(tow__driver_pool_allocate(out_pool, on, BYTES, &address));
    check_described(address, TOW__POINTER_POOL, on->device->ordinal);
    CHECK(described(device, address).pool == out_pool->native);
    return address;
}

static void end_pool(const tow__queue *on, const tow__driver_pool *pool, void *address) {
    tow__driver_pool_free(on, address);
    CHECK_OK(tow__queue_synchronize(on));
    CHECK_OK(tow__driver_pool_trim(pool, 0));
    tow__driver_pool_destroy(pool);
}

static void pools_work_or_say_so(void) {
    tow__driver_pool pool, shared;
    if (!device->has_pools) {
        CHECK_ERROR(tow__driver_pool_create(device, &pool), TOW_ERROR_UNSUPPORTED, "no memory pools");
        return;
    }
    void *address = from_new_pool(&queue, &pool);
    CHECK_OK(tow__driver_pool_default(device, &shared));
    CHECK(shared.native != pool.native);
    bool is_granted = false;
    CHECK_OK(tow__driver_pool_granted(&pool, device, &is_granted));
    CHECK(is_granted);
    end_pool(&queue, &pool, address);
}

static void copies_move_the_right_bytes(void) {
    unsigned char *plain = new_plain(device, 256), *up = new_pinned(device, 256),
                  *down = new_pinned(device, 256);
    unsigned char wanted[256];
    for (int i = 0; i < 256; i++)
        up[i] = wanted[i] = (unsigned char)i;
    CHECK_OK(tow__queue_copy(&queue, plain, up, 256));

    tow__pitched_copy rows = {
        .dst = plain + 101, .src = up + 3, .dst_pitch = 11, .src_pitch = 17, .width = 5, .rows = 7};
    CHECK_OK(tow__queue_copy_pitched(&queue, &rows));
    for (size_t row = 0; row < 7; row++)
        memcpy(wanted + 101 + 11 * row, up + 3 + 17 * row, 5);
    rows.dst_pitch = device->max_pitch + 1;
    CHECK_ERROR(tow__queue_copy_pitched(&queue, &rows), TOW_ERROR_UNSUPPORTED, "pitches");

    CHECK_OK(tow__queue_copy(&queue, down, plain, 256));
    CHECK_OK(tow__queue_synchronize(&queue));
    CHECK(memcmp(down, wanted, 256) == 0);
    tow__device_free(device, plain);
    tow__device_free_pinned(device, up);
    tow__device_free_pinned(device, down);
}

static void check_crossing(tow__device *other) {
    static atomic_bool gate;
    tow__queue theirs = new_queue(other), refused;
    uint32_t *here = new_plain(device, BYTES), *there = new_plain(other, BYTES),
             *seen = new_pinned(device, 4), *given = new_pinned(device, 4);
    *given = 7;
    check_described((char *)here, TOW__POINTER_PLAIN, 0);
    check_described((char *)there, TOW__POINTER_PLAIN, other->ordinal);
    CHECK_ERROR(tow__queue_adopt(device, theirs.native, &refused), TOW_ERROR_ARGUMENT, "belongs to");
    CHECK(adopted(device, NULL).id != adopted(other, NULL).id);

    stall(&queue, &gate);
    CHECK_OK(tow__queue_copy(&queue, here, given, 4));
    tow__event written = recorded(&queue);
    CHECK_ERROR(tow__event_record(&written, &theirs), TOW_ERROR_ARGUMENT, "cannot be recorded");
    CHECK_OK(tow__queue_wait(&theirs, &written));
    CHECK_OK(tow__queue_copy_peer(&theirs, there, other, here, device, 4));
    CHECK_OK(tow__queue_copy(&theirs, seen, there, 4));
    tow__event read = recorded(&theirs);
    check_stays_pending(&read);
    raise_flag(&gate);
    finish_event(&read);
    finish_event(&written);
    CHECK_EQUAL(*seen, 7);

    if (other->has_pools) {
        tow__driver_pool pool;
        end_pool(&theirs, &pool, from_new_pool(&theirs, &pool));
    }
    tow__queue_destroy(&theirs);
    tow__device_free(device, here);
    tow__device_free(other, there);
    tow__device_free_pinned(device, seen);
    tow__device_free_pinned(device, given);
}

static void check_grants(tow__device *owner) {
    for (int round = 0; round < 2; round++) {
        bool is_added = false;
        CHECK_OK(tow__device_grant(device, owner, &is_added));
        CHECK(is_added);
        CHECK_OK(tow__device_grant(device, owner, &is_added));
        CHECK(!is_added);
        tow__device_revoke(device, owner);
    }
    if (!owner->has_pools)
        return;
    tow__driver_pool pool;
    CHECK_OK(tow__driver_pool_create(owner, &pool));
    bool before = true, during = false, after = true;
    CHECK_OK(tow__driver_pool_granted(&pool, device, &before));
    CHECK_OK(tow__driver_pool_grant(&pool, device));
    CHECK_OK(tow__driver_pool_granted(&pool, device, &during));
    tow__driver_pool_revoke(&pool, device);
    CHECK_OK(tow__driver_pool_granted(&pool, device, &after));
    CHECK(!before && during && !after);
    tow__driver_pool_destroy(&pool);
}

static void two_devices(void) {
    if (device->backend->device_count < 2) {
        puts("  skipped: there is one device");
        return;
    }
    tow__device *other = open_device(1);
    check_crossing(other);
    bool is_peer = false;
    CHECK_OK(tow__device_can_reach(device, other, &is_peer));
    if (is_peer)
        check_grants(other);
    tow__device_close(other);
}

static void set_up(void) {
    device = open_device(0);
    queue = new_queue(device);
}

static void tear_down(void) {
    tow__queue_destroy(&queue);
    tow__device_close(device);
}

static void a_split_device(void) {
    if (device->backend->kind == TOW_BACKEND_HIP) {
        puts("  skipped: HIP has one context for each device");
        return;
    }
    tear_down();
    setenv("TOWPATH_SPLIT_DEVICE", "3", 1);
    set_up();
    CHECK_EQUAL(device->backend->device_count, 3);
    tow__device *other = open_device(2);
    check_crossing(other);
    bool answer = true;
    CHECK_OK(tow__device_can_reach(device, other, &answer));
    CHECK(!answer);
    CHECK_ERROR(tow__device_grant(device, other, &answer), TOW_ERROR_UNSUPPORTED, "cannot be a peer");
    tow__device_close(other);
}

int main(int argc, char **argv) {
    set_up();
    RUN(memory_is_told_apart);
    RUN(callers_memory_is_registered);
    RUN(pools_work_or_say_so);
    RUN(copies_move_the_right_bytes);
    RUN(two_devices);
    RUN(a_split_device);
    tear_down();
    return 0;
}
