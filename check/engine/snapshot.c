#include "check/engine/snapshot.h"

#include "check/support/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Copying and comparing 8 MiB takes a few milliseconds, ten times the transfer itself. */
enum {
    PIECE_BYTES = 4096,
    MOST_PIECES = 1 << 16
};

typedef struct cursor {
    size_t span;
    uint64_t piece;
    uint64_t address;
    size_t bytes;
} cursor;

static uint64_t pieces_in_row(const check_span *span) {
    return (span->width + PIECE_BYTES - 1) / PIECE_BYTES;
}

/* Moves to the next piece that is kept. The first and the last of each span always are. */
static bool advance(const snapshot *shot, cursor *at) {
    if (at->bytes) {
        uint64_t last = pieces_in_row(&shot->spans[at->span]) * shot->spans[at->span].rows - 1;
        at->span += at->piece == last;
        at->piece = at->piece == last ? 0 : last - at->piece > shot->step ? at->piece + shot->step : last;
    }
    if (at->span == shot->count)
        return false;
    const check_span *span = &shot->spans[at->span];
    uint64_t offset = at->piece % pieces_in_row(span) * PIECE_BYTES;
    at->address = span->address + at->piece / pieces_in_row(span) * span->pitch + offset;
    at->bytes = span->width - offset < PIECE_BYTES ? span->width - offset : PIECE_BYTES;
    return true;
}

/* Racing with the program is the point, and the memory may have been freed. */
__attribute__((no_sanitize("address", "thread"))) static bool fetch(const snapshot *shot, const cursor *at,
                                                                    unsigned char *out) {
    if (shot->may_vanish) {
        struct iovec local = {out, at->bytes}, remote = {(void *)at->address, at->bytes};
        return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)at->bytes;
    }
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    for (size_t i = 0; i < at->bytes; i++)
        out[i] = ((const volatile unsigned char *)at->address)[i];
#else
    memcpy(out, (const void *)at->address, at->bytes);
#endif
    return true;
}

bool snapshot_take(snapshot *shot, const check_span *spans, size_t count, bool may_vanish) {
    uint64_t bytes = 0, pieces = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += spans[i].width * spans[i].rows;
        pieces += pieces_in_row(&spans[i]) * spans[i].rows;
    }
    uint64_t step = (bytes - 1) / SNAPSHOT_WHOLE_BYTES + 1, sparser = (pieces - 1) / MOST_PIECES + 1;
    *shot = (snapshot){.step = step > sparser ? step : sparser, .may_vanish = may_vanish};
    shot->spans = heap_resize(NULL, count * sizeof *spans);
    for (size_t i = 0; i<count; i += count> SNAPSHOT_WHOLE_BYTES / PIECE_BYTES ? shot->step : 1)
        shot->spans[shot->count++] = spans[i];
    for (cursor at = {0}; advance(shot, &at);)
        shot->bytes += at.bytes;
    unsigned char *out = shot->copy = heap_resize(NULL, shot->bytes);
    for (cursor at = {0}; advance(shot, &at); out += at.bytes)
        if (!fetch(shot, &at, out)) {
            snapshot_free(shot);
            return false;
        }
    return true;
}

byte_set snapshot_update(snapshot *shot, bool *vanished) {
    byte_set changed = {0};
    unsigned char now[PIECE_BYTES], *old = shot->copy;
    *vanished = false;
    for (cursor at = {0}; advance(shot, &at); old += at.bytes) {
        if (!fetch(shot, &at, now)) {
            *vanished = true;
            byte_set_add(&changed, (byte_set){at.address, at.address + at.bytes, at.bytes});
        } else if (memcmp(now, old, at.bytes) != 0) {
            size_t first = 0, end = at.bytes, count = 0;
            while (now[first] == old[first])
                first++;
            while (now[end - 1] == old[end - 1])
                end--;
            for (size_t i = first; i < end; i++)
                count += now[i] != old[i];
            byte_set_add(&changed, (byte_set){at.address + first, at.address + end, count});
            memcpy(old, now, at.bytes);
        }
    }
    return changed;
}

void snapshot_free(snapshot *shot) {
    free(shot->spans);
    free(shot->copy);
    *shot = (snapshot){0};
}
