/* Reads and writes a range of a file, from any number of threads.
 *
 * A file's bytes have addresses that no memory has, and that are the same for every descriptor of the file.
 * So the ledgers and the planner treat a file as they treat memory. */
#ifndef TOW_BASE_FILE_H
#define TOW_BASE_FILE_H

#include "towpath.h"

#include <stdbool.h>

enum {
    TOW__FILE_ALIGNMENT = 4096, /* of direct reads */
    TOW__FILE_BOUNCE_BYTES = (1 << 20) + 2 * TOW__FILE_ALIGNMENT,
};

typedef struct tow__file tow__file;

/* Checks and duplicates the descriptor. `*flags` are TOW_BUFFER_*, and gain TOW_BUFFER_READ_ONLY if it is. */
tow_status tow__file_open(int descriptor, uint64_t offset, uint64_t bytes, uint32_t *flags,
                          tow__file **out_file);

/* Null is ignored. */
void tow__file_close(tow__file *file);

/* The address of the range's first byte. */
uint64_t tow__file_address(const tow__file *file);

/* Whether these bytes are many, and not in the page cache, and the file can be read past that cache. */
bool tow__file_prefers_direct(tow__file *file, uint64_t address, uint64_t bytes);

/* With a `bounce`, of the size and alignment above, the read goes past the page cache. `is_pinned` says
 * that `memory` is certainly there, even if a system call finds it protected. */
tow_status tow__file_read(tow__file *file, uint64_t address, void *memory, uint64_t bytes, void *bounce,
                          bool is_pinned);
tow_status tow__file_write(tow__file *file, uint64_t address, const void *memory, uint64_t bytes,
                           bool is_pinned);

#endif
