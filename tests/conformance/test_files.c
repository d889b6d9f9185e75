/* Files as the ends of copies: their ordering, their failures, and what they refuse. */
#include "base/file.h"
#include "memory/buffer.h"
#include "support/buffers.h"
#include "support/random.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static char path[32];

static int make_file(void) {
    strcpy(path, "test_files.XXXXXX");
    int descriptor = mkstemp(path);
    CHECK(descriptor >= 0);
    return descriptor;
}

static void remove_file(int descriptor) {
    CHECK(close(descriptor) == 0 && unlink(path) == 0);
}

static tow_view wrap(const scene *in, int descriptor, uint64_t offset, uint64_t bytes, uint32_t flags) {
    tow_buffer *buffer;
    CHECK_OK(tow_buffer_wrap_file(in->runtime, descriptor, offset, bytes,
                                  &(tow_wrap_options){.size = sizeof(tow_wrap_options), .flags = flags},
                                  &buffer));
    return buffer_bytes(buffer);
}

static void a_save_waits_for_the_writer(scene *in) {
    int descriptor = make_file();
    tow_view file = wrap(in, descriptor, 7, SCENE_BYTES, 0);
    gate *closed = gate_close(in->first);
    scene_write(in->first, &in->a, 4);
    CHECK(scene_is_busy(&in->a, TOW_READ));
    gate_open_soon(closed);
    CHECK_OK(tow_copy(&file, &in->a, in->second, NULL));
    gate_open(closed);
    uint8_t got[7 + SCENE_BYTES + 1];
    CHECK_EQUAL(read(descriptor, got, sizeof got), 7 + SCENE_BYTES);
    for (int i = 0; i < 7 + SCENE_BYTES; i++)
        CHECK_EQUAL(got[i], i < 7 ? 0 : 4);
    remove_file(descriptor);
    CHECK_OK(tow_copy(&in->b, &file, in->first, NULL));
    tow_buffer_free(file.buffer);
    CHECK_HOLDS(&in->b, 4);
}

static void wraps_of_one_file_are_ordered(scene *in) {
    int first = make_file(), again = open(path, O_RDWR);
    CHECK(again >= 0 && unlink(path) == 0);
    int other = make_file();
    tow_view held = wrap(in, first, 0, 100, 0);
    tow_view views[] = {wrap(in, again, 99, 10, 0), wrap(in, again, 100, 10, 0), wrap(in, other, 0, 100, 0)};
    tow_lease *lease = scene_acquire(TOW_HOST, &held, TOW_WRITE);
    CHECK_ERROR(tow_fill(&views[0], "x", TOW_HOST, NULL), TOW_ERROR_DEADLOCK, "already holds a lease");
    CHECK_OK(tow_fill(&views[1], "x", TOW_HOST, NULL));
    CHECK_OK(tow_fill(&views[2], "x", TOW_HOST, NULL));
    CHECK_OK(tow_release(lease));
    tow_buffer_free(held.buffer);
    for (int i = 0; i < 3; i++)
        tow_buffer_free(views[i].buffer);
    CHECK(close(first) == 0 && close(again) == 0);
    remove_file(other);
}

static void failures_are_statuses(scene *in) {
    int descriptor = make_file();
    CHECK(ftruncate(descriptor, SCENE_BYTES) == 0);
    tow_view file = wrap(in, descriptor, 0, SCENE_BYTES, 0);
    CHECK(ftruncate(descriptor, 1000) == 0);
    CHECK_ERROR(tow_copy(&in->a, &file, in->first, NULL), TOW_ERROR_FILE, "no byte at offset 1000");

    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2000, before.rlim_max}) == 0);
    tow_status status = tow_copy(&file, &in->a, in->first, NULL);
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);
    CHECK_ERROR(status, TOW_ERROR_FILE, "File too large");
    CHECK_OK(tow_copy(&file, &in->a, in->first, NULL));
    tow_buffer_free(file.buffer);
    remove_file(descriptor);
}

static void a_mapping_that_was_cut_short_is_an_error(scene *in) {
    int mapped = make_file();
    CHECK(ftruncate(mapped, SCENE_BYTES) == 0);
    void *memory = mmap(NULL, SCENE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, mapped, 0);
    tow_buffer *buffer;
    CHECK(memory != MAP_FAILED);
    CHECK_OK(tow_buffer_wrap(in->runtime, memory, SCENE_BYTES, NULL, &buffer));
    CHECK(ftruncate(mapped, 0) == 0);
    remove_file(mapped);
    int descriptor = make_file();
    CHECK(ftruncate(descriptor, SCENE_BYTES) == 0);
    tow_view file = wrap(in, descriptor, 0, SCENE_BYTES, 0), gone = buffer_bytes(buffer);
    remove_file(descriptor);
    CHECK_ERROR(tow_copy(&gone, &file, TOW_HOST, NULL), TOW_ERROR_FILE, "reading the file");
    CHECK_ERROR(tow_copy(&file, &gone, TOW_HOST, NULL), TOW_ERROR_FILE, "writing the file");
    tow_buffer_free(file.buffer);
    tow_buffer_free(buffer);
    CHECK(munmap(memory, SCENE_BYTES) == 0);
}

static void refusals(scene *in) {
    tow_buffer *buffer;
    tow_lease *lease;
    tow_export *lent;
    int descriptor = make_file(), ends[2];
    CHECK(ftruncate(descriptor, SCENE_BYTES) == 0 && pipe(ends) == 0);
    int reading = open(path, O_RDONLY), appending = open(path, O_WRONLY | O_APPEND);
    CHECK_ERROR(tow_buffer_wrap_file(in->runtime, -1, 0, 1, NULL, &buffer), TOW_ERROR_ARGUMENT,
                "not an open file");
    CHECK_ERROR(tow_buffer_wrap_file(in->runtime, ends[0], 0, 1, NULL, &buffer), TOW_ERROR_ARGUMENT,
                "regular file");
    CHECK_ERROR(tow_buffer_wrap_file(in->runtime, appending, 0, 1, NULL, &buffer), TOW_ERROR_ARGUMENT,
                "O_APPEND");
    CHECK_ERROR(tow_buffer_wrap_file(in->runtime, descriptor, 1, UINT64_MAX, NULL, &buffer),
                TOW_ERROR_ARGUMENT, "most for a file");
    CHECK_ERROR(tow_buffer_wrap_file(in->runtime, reading, 1, SCENE_BYTES, NULL, &buffer), TOW_ERROR_FILE,
                "the file has 4096 bytes");

    tow_view file = wrap(in, reading, 0, SCENE_BYTES, 0);
    tow_buffer_info info = {.size = sizeof info};
    CHECK_OK(tow_buffer_query(file.buffer, &info));
    CHECK(info.memory == TOW_MEMORY_FILE && !info.address && !tow_view_address(&file) &&
          info.flags == TOW_BUFFER_READ_ONLY);
    CHECK_ERROR(tow_copy(&file, &in->a, in->first, NULL), TOW_ERROR_ARGUMENT, "read-only");
    CHECK_ERROR(tow_acquire(in->first, &(tow_use){&file, TOW_READ}, 1, &lease), TOW_ERROR_UNREACHABLE,
                "in a file");
    CHECK_ERROR(tow_export_create(TOW_HOST, &(tow_use){&file, TOW_READ}, &lent), TOW_ERROR_ARGUMENT,
                "no address");
    tow_view positions = {.buffer = file.buffer, .item_size = 4, .rank = 1, .shape = {SCENE_BYTES}};
    tow_copy_options options = {
        .size = sizeof options, .src_index = &(tow_index){0, &positions}, .src_index_count = 1};
    CHECK_ERROR(tow_copy(&in->a, &in->b, in->first, &options), TOW_ERROR_UNSUPPORTED,
                "src_index is in a file");
    tow_buffer_free(file.buffer);
    CHECK(close(reading) == 0 && close(appending) == 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
    remove_file(descriptor);
}

static void a_cold_file_is_read_at_any_alignment(scene *in) {
    enum {
        BYTES = (5 << 20) + 123,
        OFFSET = 777
    };
    static uint8_t values[OFFSET + BYTES], got[BYTES];
    random_bytes(&(test_random){1}, values, sizeof values);
    int descriptor = make_file();
    CHECK(write(descriptor, values, sizeof values) == sizeof values && fsync(descriptor) == 0);
    tow_view device = buffer_bytes(buffer_new(in->runtime, TOW_MEMORY_DEVICE, BYTES, NULL));
    for (uint32_t flags = 0; flags <= TOW_BUFFER_NO_DIRECT_IO; flags += TOW_BUFFER_NO_DIRECT_IO) {
        CHECK(posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED) == 0);
        tow_view file = wrap(in, descriptor, OFFSET, BYTES, flags);
        bool is_direct = tow__file_prefers_direct(file.buffer->file, file.buffer->address, BYTES);
        CHECK(!flags || !is_direct);
        if (!flags && !is_direct)
            puts("  this file system has no direct reads");
        CHECK_OK(tow_fill(&device, "", in->first, NULL));
        CHECK_OK(tow_copy(&device, &file, in->first, NULL));
        CHECK_OK(tow_memcpy(in->runtime, got, tow_view_address(&device), BYTES, 0));
        CHECK(memcmp(got, values + OFFSET, BYTES) == 0);
        /* Direct reads leave the cache as it was. */
        CHECK(tow__file_prefers_direct(file.buffer->file, file.buffer->address, BYTES) == is_direct);
        tow_buffer_free(file.buffer);
    }
    tow_buffer_free(device.buffer);
    remove_file(descriptor);
}

int main(void) {
    test_backend();
    SCENE_RUN(a_save_waits_for_the_writer);
    SCENE_RUN(wraps_of_one_file_are_ordered);
    SCENE_RUN(failures_are_statuses);
    SCENE_RUN(a_mapping_that_was_cut_short_is_an_error);
    SCENE_RUN(refusals);
    SCENE_RUN(a_cold_file_is_read_at_any_alignment);
    return 0;
}
