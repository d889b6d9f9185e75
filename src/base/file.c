#include "base/file.h"

#include "base/error.h"
#include "base/heap.h"
#include "base/lock.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* An address is a bit that no pointer has, the file's number among those that are open, and the offset.
     */
    OFFSET_BITS = 46,
    FILE_BIT = 59,
    MOST_FILES = 1 << (FILE_BIT - OFFSET_BITS),

    /* A shorter read is left to the kernel, which reads ahead for the next. */
    DIRECT_LEAST_BYTES = 128 << 10,

    NO_DESCRIPTOR = -1,
    NOT_OPENED_YET = -2,
};

#define MOST_BYTES (UINT64_C(1) << OFFSET_BITS)

struct tow__file {
    int descriptor;
    atomic_int direct; /* a descriptor with O_DIRECT */
    uint64_t offset;
    uint32_t number;
    /* A mapping that is never touched, since that could raise SIGBUS. It only serves to ask what is cached.
     */
    unsigned char *mapping;
    uint64_t mapped_from;
    uint64_t mapped_bytes;
};

/* ---- Numbers ---- */

typedef struct identity {
    dev_t device;
    ino_t inode;
    uint32_t users;
} identity;

static struct {
    tow__lock lock;
    uint32_t count; /* the entries after these have never been used */
    identity entries[MOST_FILES];
} numbers;

static void unlock_in_child(void) {
    numbers.lock = (tow__lock){0};
}

__attribute__((constructor)) static void watch_forks(void) {
    tow__process_on_fork(unlock_in_child);
}

/* A file has no pending use once its buffers are gone, so its number can go to another at once. */
static tow_status take_number(const struct stat *facts, uint32_t *out_number) {
    tow__lock_acquire(&numbers.lock);
    uint32_t chosen = numbers.count;
    for (uint32_t i = 0; i < numbers.count; i++) {
        const identity *entry = &numbers.entries[i];
        if (entry->users == 0) {
            chosen = i;
        } else if (entry->device == facts->st_dev && entry->inode == facts->st_ino) {
            chosen = i;
            break;
        }
    }
    if (chosen < MOST_FILES) {
        numbers.entries[chosen] = (identity){facts->st_dev, facts->st_ino, numbers.entries[chosen].users + 1};
        numbers.count += chosen == numbers.count;
    }
    tow__lock_release(&numbers.lock);
    *out_number = chosen;
    return chosen < MOST_FILES
               ? TOW_OK
               : tow__fail(TOW_ERROR_FILE, "%d files are wrapped already, which is the most", MOST_FILES);
}

static void give_back_number(uint32_t number) {
    tow__lock_acquire(&numbers.lock);
    numbers.entries[number].users--;
    tow__lock_release(&numbers.lock);
}

uint64_t tow__file_address(const tow__file *file) {
    return UINT64_C(1) << FILE_BIT | (uint64_t)file->number << OFFSET_BITS | file->offset;
}

/* ---- Opening ---- */

static tow_status fail_with_errno(const char *action) {
    int cause = errno;
    return tow__fail(TOW_ERROR_FILE, "%s failed: %s (errno %d)", action, strerror(cause), cause);
}

static tow_status check_descriptor(int descriptor, uint64_t offset, uint64_t bytes, uint32_t *flags,
                                   struct stat *out_facts) {
    int mode = fcntl(descriptor, F_GETFL);
    if (mode < 0 || fstat(descriptor, out_facts) != 0)
        return tow__fail(TOW_ERROR_ARGUMENT, "descriptor is %d, which is not an open file", descriptor);
    if (!S_ISREG(out_facts->st_mode) && !S_ISBLK(out_facts->st_mode))
        return tow__fail(TOW_ERROR_ARGUMENT, "descriptor %d is neither a regular file nor a block device",
                         descriptor);
    if (mode & O_APPEND)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "descriptor %d has O_APPEND, which would send every write to the end", descriptor);
    if (mode & O_DIRECT)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "descriptor %d has O_DIRECT; leave that out, and Towpath will use it where it pays",
                         descriptor);
    if (offset >= MOST_BYTES || bytes > MOST_BYTES - offset)
        return tow__fail(TOW_ERROR_ARGUMENT,
                         "%" PRIu64 " bytes at offset %" PRIu64 " end past %" PRIu64
                         ", which is the most for a file",
                         bytes, offset, MOST_BYTES);
    *flags |= (mode & O_ACCMODE) == O_RDONLY ? TOW_BUFFER_READ_ONLY : 0;
    if ((*flags & TOW_BUFFER_READ_ONLY) && S_ISREG(out_facts->st_mode) &&
        offset + bytes > (uint64_t)out_facts->st_size)
        return tow__fail(TOW_ERROR_FILE,
                         "the range ends at byte %" PRIu64 ", but the file has %" PRId64 " bytes",
                         offset + bytes, (int64_t)out_facts->st_size);
    return TOW_OK;
}

static void map(tow__file *file, uint64_t bytes) {
    file->mapped_from = file->offset - file->offset % (uint64_t)getpagesize();
    file->mapped_bytes = file->offset + bytes - file->mapped_from;
    void *mapping =
        mmap(NULL, file->mapped_bytes, PROT_READ, MAP_SHARED, file->descriptor, (off_t)file->mapped_from);
    file->mapping = mapping == MAP_FAILED ? NULL : mapping;
}

tow_status tow__file_open(int descriptor, uint64_t offset, uint64_t bytes, uint32_t *flags,
                          tow__file **out_file) {
    struct stat facts;
    TOW__TRY(check_descriptor(descriptor, offset, bytes, flags, &facts));
    tow__file *file = tow__heap_allocate(1, sizeof *file);
    if (!file)
        return TOW_ERROR_OUT_OF_MEMORY;
    *file = (tow__file){
        .descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0), .direct = NOT_OPENED_YET, .offset = offset};
    tow_status status = file->descriptor < 0 ? fail_with_errno("duplicating the descriptor")
                                             : take_number(&facts, &file->number);
    if (status != TOW_OK) {
        if (file->descriptor >= 0)
            close(file->descriptor);
        tow__heap_free(file);
        return status;
    }
    if (!(*flags & TOW_BUFFER_NO_DIRECT_IO) && bytes >= DIRECT_LEAST_BYTES)
        map(file, bytes);
    *out_file = file;
    return TOW_OK;
}

void tow__file_close(tow__file *file) {
    if (!file)
        return;
    if (file->mapping)
        munmap(file->mapping, file->mapped_bytes);
    if (file->direct >= 0)
        close(file->direct);
    close(file->descriptor);
    give_back_number(file->number);
    tow__heap_free(file);
}

/* ---- Reading and writing ---- */

/* A duplicate would share its flags with the caller's descriptor, so the file is opened anew. */
static void open_direct(tow__file *file) {
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->descriptor);
    int opened = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC), expected = NOT_OPENED_YET;
    if (!atomic_compare_exchange_strong(&file->direct, &expected, opened < 0 ? NO_DESCRIPTOR : opened) &&
        opened >= 0)
        close(opened);
}

bool tow__file_prefers_direct(tow__file *file, uint64_t address, uint64_t bytes) {
    if (!file->mapping || bytes < DIRECT_LEAST_BYTES || file->direct == NO_DESCRIPTOR)
        return false;
    uint64_t middle = address % MOST_BYTES + bytes / 2 - file->mapped_from;
    unsigned char is_cached;
    if (mincore(file->mapping + middle - middle % (uint64_t)getpagesize(), 1, &is_cached) != 0 ||
        (is_cached & 1))
        return false;
    if (file->direct == NOT_OPENED_YET)
        open_direct(file);
    return file->direct >= 0;
}

/* Returns how many of the bytes it read. The caller reads the rest, and so meets any error again. */
static uint64_t read_direct(tow__file *file, uint64_t offset, unsigned char *memory, uint64_t bytes,
                            unsigned char *bounce) {
    uint64_t done = 0;
    while (done < bytes) {
        uint64_t skipped = (offset + done) % TOW__FILE_ALIGNMENT, wanted = bytes - done + skipped;
        wanted = wanted < TOW__FILE_BOUNCE_BYTES
                     ? (wanted + TOW__FILE_ALIGNMENT - 1) & -(uint64_t)TOW__FILE_ALIGNMENT
                     : TOW__FILE_BOUNCE_BYTES;
        ssize_t got = pread(file->direct, bounce, wanted, (off_t)(offset + done - skipped));
        if (got <= (ssize_t)skipped)
            break;
        uint64_t useful = (uint64_t)got - skipped < bytes - done ? (uint64_t)got - skipped : bytes - done;
        memcpy(memory + done, bounce + skipped, useful);
        done += useful;
    }
    return done;
}

/* Pinned memory may be protected until it is touched, as `towpath check` does to a page that a pending copy
 * shares. A system call then fails, where an instruction would be let through. So these move one page by way
 * of the stack. */
static ssize_t read_memory(int descriptor, unsigned char *memory, uint64_t bytes, off_t offset,
                           bool is_pinned) {
    ssize_t got = pread(descriptor, memory, bytes, offset);
    if (got >= 0 || errno != EFAULT || !is_pinned)
        return got;
    unsigned char page[TOW__FILE_ALIGNMENT];
    got = pread(descriptor, page, bytes < sizeof page ? bytes : sizeof page, offset);
    memcpy(memory, page, got > 0 ? (size_t)got : 0);
    return got;
}

static ssize_t write_memory(int descriptor, const unsigned char *memory, uint64_t bytes, off_t offset,
                            bool is_pinned) {
    ssize_t put = pwrite(descriptor, memory, bytes, offset);
    if (put >= 0 || errno != EFAULT || !is_pinned)
        return put;
    unsigned char page[TOW__FILE_ALIGNMENT];
    bytes = bytes < sizeof page ? bytes : sizeof page;
    return pwrite(descriptor, memcpy(page, memory, bytes), bytes, offset);
}

tow_status tow__file_read(tow__file *file, uint64_t address, void *memory, uint64_t bytes, void *bounce,
                          bool is_pinned) {
    uint64_t offset = address % MOST_BYTES,
             done = bounce ? read_direct(file, offset, memory, bytes, bounce) : 0;
    while (done < bytes) {
        ssize_t got = read_memory(file->descriptor, (unsigned char *)memory + done, bytes - done,
                                  (off_t)(offset + done), is_pinned);
        if (got == 0)
            return tow__fail(TOW_ERROR_FILE, "the file is cut short: it has no byte at offset %" PRIu64,
                             offset + done);
        if (got < 0 && errno != EINTR)
            return fail_with_errno("reading the file");
        done += got > 0 ? (uint64_t)got : 0;
    }
    return TOW_OK;
}

tow_status tow__file_write(tow__file *file, uint64_t address, const void *memory, uint64_t bytes,
                           bool is_pinned) {
    for (uint64_t done = 0; done < bytes;) {
        ssize_t put = write_memory(file->descriptor, (const unsigned char *)memory + done, bytes - done,
                                   (off_t)(address % MOST_BYTES + done), is_pinned);
        if (put == 0)
            return tow__fail(TOW_ERROR_FILE, "the file takes no byte at offset %" PRIu64,
                             address % MOST_BYTES + done);
        if (put < 0 && errno != EINTR)
            return fail_with_errno("writing the file");
        done += put > 0 ? (uint64_t)put : 0;
    }
    return TOW_OK;
}
