/* The program's device code: patches it, and tells each launch's patches where to record. */
#ifndef CHECK_DRIVER_MODULES_H
#define CHECK_DRIVER_MODULES_H

#include "check/driver/arguments.h"
#include "check/driver/instructions.h"
#include "check/driver/recorder.h"

void module_loaded(const Sanitizer_ResourceModuleData *loaded);
void module_unloading(const Sanitizer_ResourceModuleData *unloading);

/* Tells the engine of the variables of the modules that this thread has loaded. The Sanitizer library does
 * not, and the driver cannot be asked until the call that loaded them is over. */
void modules_tell_variables(const gpu_context *context);

/* Patches all of a context's modules, or none. No kernel of theirs may be running, or be launched meanwhile.
 */
void modules_set_patched(gpu_context *context, bool wants_patches);

/* What is known of a kernel. It lasts until the module is unloaded. */
typedef struct known_kernel {
    uint64_t id;     /* a hash of its name and its module, since compilers reuse names */
    unsigned traits; /* of its own code, and of the functions that it may call */
    int architecture;
    LIST(const code_facts *) flagged;
    bool is_patched;
    atomic_bool was_recorded;
    _Atomic(Sanitizer_StreamHandle) marked_on; /* a stream on which its marks are known to be in place */
    _Atomic(argument_layout *) layout;         /* null until it is needed */
} known_kernel;

/* Null if the kernel's code could not be read or patched. */
known_kernel *module_find_kernel(const Sanitizer_LaunchData *launch);

/* Asks the driver the first time, so call it from outside one of its calls. */
const argument_layout *kernel_layout(known_kernel *kernel, CUfunction function);

/* The flags of the kernel's work that follow from its code. */
unsigned kernel_flags(const known_kernel *kernel);

/* Makes a launch of a patched kernel the next part of `recorded`; if that is null, it records nothing.
 * `stream` is the one that the program gave. */
void kernel_prepare_launch(known_kernel *kernel, const Sanitizer_LaunchData *launch,
                           Sanitizer_StreamHandle stream, recording *recorded);

/* For a launch that the feed does not follow. */
void module_ignore_launch(const Sanitizer_LaunchData *launch);

/* Counts what a launch of the kernel, which may be null, does that is neither recorded nor predicted. */
void kernel_count_gaps(const known_kernel *kernel, bool is_followed);

#endif
