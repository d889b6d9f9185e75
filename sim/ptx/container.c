/* NVIDIA does not document this container. The offsets are those that nvcc 12 and 13 write. */
#include "sim/ptx/container.h"

#include "check/support/heap.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TEXT (UINT64_C(1) << 30)

enum {
    HOLDS_PTX = 1,
    PACKED_BY_LZ4 = 0x2000,
    PACKED_BY_ZSTD = 0x8000,
};

typedef struct container_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t payload_bytes;
} container_header;

typedef struct entry_header {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes;
    uint32_t packed_bytes, options_offset, code_version, target, name_offset, name_bytes;
    uint64_t flags, reserved, unpacked_bytes;
} entry_header;

uint64_t ptx_container_bytes(const void *header) {
    container_header fields;
    memcpy(&fields, header, sizeof fields);
    uint64_t bytes = fields.header_bytes + fields.payload_bytes;
    return fields.magic != PTX_CONTAINER_MAGIC                     ? 0
           : bytes < fields.payload_bytes || bytes < sizeof fields ? UINT64_MAX
                                                                   : bytes;
}

static char *refuse(ptx_error *error, ptx_code code, const char *text) {
    *error = (ptx_error){.code = code};
    snprintf(error->text, sizeof error->text, "%s", text);
    return NULL;
}

/* The libraries are opened when they are needed, so that the simulator builds and starts without them. */
static void *find_function(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW);
    return handle ? dlsym(handle, name) : NULL;
}

static char *unpack(const entry_header *entry, const char *payload, ptx_error *error) {
    if (!(entry->flags & (PACKED_BY_LZ4 | PACKED_BY_ZSTD)))
        return memcpy(heap_zeroed(entry->payload_bytes + 1), payload, entry->payload_bytes);
    if (entry->packed_bytes > entry->payload_bytes || entry->packed_bytes > LONGEST_TEXT ||
        entry->unpacked_bytes > LONGEST_TEXT)
        return refuse(error, PTX_INVALID, "the fat binary gives its compressed PTX an impossible size");
    bool is_zstd = entry->flags & PACKED_BY_ZSTD;
    void *function = is_zstd ? find_function("libzstd.so.1", "ZSTD_decompress")
                             : find_function("liblz4.so.1", "LZ4_decompress_safe");
    if (!function)
        return refuse(error, PTX_UNSUPPORTED,
                      "its PTX is compressed. Install libzstd and liblz4, or compile with --no-compress");
    char *text = heap_zeroed(entry->unpacked_bytes + 1);
    uint64_t bytes = is_zstd ? ((size_t (*)(void *, size_t, const void *, size_t))function)(
                                   text, entry->unpacked_bytes, payload, entry->packed_bytes)
                             : (uint64_t)((int (*)(const char *, char *, int, int))function)(
                                   payload, text, (int)entry->packed_bytes, (int)entry->unpacked_bytes);
    if (bytes == entry->unpacked_bytes)
        return text;
    free(text);
    return refuse(error, PTX_INVALID, "the compressed PTX in the fat binary is damaged");
}

/* The newest code that the GPU can run is the best. Failing that, the oldest has the fewest unknown
 * instructions. */
static bool suits_better(uint32_t candidate, uint32_t chosen, uint32_t target) {
    return chosen > target ? candidate < chosen : candidate > chosen && candidate <= target;
}

char *ptx_container_unpack(const void *container, size_t bytes, uint32_t target, ptx_error *error) {
    container_header header;
    if (bytes < sizeof header || !ptx_container_bytes(container) || ptx_container_bytes(container) > bytes)
        return refuse(error, PTX_INVALID, "the fat binary is cut short, or its header is damaged");
    memcpy(&header, container, sizeof header);
    const char *at = (const char *)container + header.header_bytes, *payload = NULL;
    entry_header entry, chosen = {0};
    for (uint64_t left = header.payload_bytes; left > 0; left -= entry.header_bytes + entry.payload_bytes) {
        entry = (entry_header){0};
        memcpy(&entry, at, left < sizeof entry ? 0 : sizeof entry);
        if (entry.header_bytes < sizeof entry || entry.header_bytes > left ||
            entry.payload_bytes > left - entry.header_bytes)
            return refuse(error, PTX_INVALID, "an entry of the fat binary does not fit in it");
        if (entry.kind == HOLDS_PTX && (!payload || suits_better(entry.target, chosen.target, target))) {
            chosen = entry;
            payload = at + entry.header_bytes;
        }
        at += entry.header_bytes + entry.payload_bytes;
    }
    return payload ? unpack(&chosen, payload, error) : refuse(error, PTX_UNSUPPORTED, PTX_NO_TEXT);
}
