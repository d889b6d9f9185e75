/* Device code as a program gives it, before any context has loaded it. */
#ifndef SIM_CORE_IMAGE_H
#define SIM_CORE_IMAGE_H

#include "sim/core/code.h"
#include "sim/ptx/ptx.h"

/* Reads PTX text, a fat binary, or nvcc's wrapper around fat binaries. Equal code is read once, and is kept
 * for good, since queued work and graphs refer to it. Stops the run if the image holds no PTX. `subject`
 * names it for that. */
sim_code sim_image_read(ptx_module **out_code, const void *image, const char *subject);

/* Also reads every function's body, so that a damaged one is refused at once. */
sim_code sim_image_read_whole(ptx_module **out_code, const void *image, const char *subject);

/* Gives `load` the image that a file holds. */
sim_code sim_image_load_file(void **out_handle, const char *path, sim_code (*load)(void **, const void *));

#endif
