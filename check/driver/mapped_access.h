/* What a launch reads and writes through tensor maps. A Sanitizer library from 13.4 on can patch the loads,
 * and none can patch the stores. So a store is inferred from the maps that the kernel is given or makes, and
 * does not load from. Where that leaves doubt, the launch is told as a second piece of work with guessed
 * spans, and a conflict with that is only suspected, unless it covers all of an array that was surely
 * written. */
#ifndef CHECK_DRIVER_MAPPED_ACCESS_H
#define CHECK_DRIVER_MAPPED_ACCESS_H

#include "check/driver/modules.h"
#include "check/events.h"

/* Whether the module has a kernel whose loads through maps have to be patched to be known. */
bool mapped_access_needs_patch(const module_facts *module);

/* Whether the kernel, which may be null, is one of cuBLAS's products. Their maps alone say what they do. */
bool mapped_access_is_cublas(const known_kernel *kernel, const char *name);

/* Call this before the kernel's own work, which is `work`, is issued. `packed` holds its arguments, or is
 * null if they are not known. If the result is not null, the launch's recording must take it. */
mapped_access *mapped_access_begin(const known_kernel *kernel, const char *packed, const check_work *work);

/* Does the work of mapped_access_begin() for one of cuBLAS's products, or returns false. */
bool mapped_access_tell_cublas(const known_kernel *kernel, const char *packed, const check_work *work,
                               bool is_guess);

/* Says that two launches of one recording, either of which may be null, may have been given each other's
 * arguments. Their loads then decide. */
void mapped_access_link(mapped_access *earlier, mapped_access *later);

/* Tells of bytes that the launch touched, by a load through a map or by an ordinary instruction. */
void mapped_access_note(mapped_access *access, check_span touched, bool is_mapped);

/* Whether the bytes that the launch updates atomically should be read, to find the maps that it makes. */
bool mapped_access_seeks_maps(const mapped_access *access);

/* Tells of a map that the launch left in memory. Bytes that are no map say that it replaced a map or made
 * other atomic updates. */
void mapped_access_note_map(mapped_access *access, const void *bytes);

/* Adds the inferred stores to the kernel's work, and frees `access`. `is_whole` says that no load was lost.
 */
void mapped_access_end(mapped_access *access, uint64_t work, bool is_whole);

#endif
