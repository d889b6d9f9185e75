/* Runs GPU kernels from their PTX. It knows nothing of streams, devices or allocations: its caller owns
 * global memory and decides when a launch advances. No function here is thread-safe within one module. */
#ifndef SIM_PTX_PTX_H
#define SIM_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ptx_module ptx_module;
typedef struct ptx_launch ptx_launch;

/* Each value is the CUDA driver's code for that error. */
typedef enum ptx_code {
    PTX_OK = 0,
    PTX_INVALID = 218,         /* The text is damaged. */
    PTX_ILLEGAL_ADDRESS = 700, /* Out of bounds in any state space, or refused by ptx_host.resolve(). */
    PTX_DEADLOCK = 702,        /* Threads wait at barriers that can never complete. */
    PTX_ASSERT = 710,
    PTX_STACK_OVERFLOW = 714,
    PTX_ILLEGAL_INSTRUCTION = 715,
    PTX_MISALIGNED_ADDRESS = 716,
    PTX_INVALID_PC = 718, /* A call through a pointer that is no function. */
    PTX_TRAP = 719,
    PTX_UNSUPPORTED = 801, /* Valid PTX that cannot run here. The text gives the reason and the way out. */
} ptx_code;

typedef struct ptx_error {
    ptx_code code;
    char text[512]; /* What went wrong. */
    char
        where[768]; /* Such as "block (1,0,0), thread (5,0,0), at scan.cu:41". It does not name the kernel. */
} ptx_error;

/* Modules */

typedef struct ptx_parameter {
    uint32_t offset, bytes; /* Its place in the packed arguments. */
} ptx_parameter;

typedef struct ptx_kernel {
    const char *name; /* As in the PTX, so mangled. */
    const ptx_parameter *parameters;
    uint32_t parameter_count, argument_bytes;
    uint32_t max_threads;         /* The product of .maxntid, or 0. */
    uint32_t required_block[3];   /* .reqntid, or zeros. */
    uint32_t required_cluster[3]; /* .reqnctapercluster, or zeros. */
    /* These are set by ptx_kernel_prepare(). The shared bytes are the static ones. */
    uint32_t shared_bytes, local_bytes, registers;
    unsigned traits; /* Which of those below it has, or a function that it may call has. */
} ptx_kernel;

enum {
    PTX_AWAITS_PREVIOUS = 1, /* griddepcontrol.wait */
    PTX_TRIGGERS_NEXT = 2,   /* griddepcontrol.launch_dependents */
    PTX_SYSTEM_ATOMICS = 4,  /* atom.sys or red.sys */
};

typedef enum ptx_variable_kind {
    PTX_VARIABLE_GLOBAL,
    PTX_VARIABLE_CONSTANT,
    PTX_VARIABLE_MANAGED,
} ptx_variable_kind;

/* The caller allocates each variable in global memory, constant ones too, once for each device. */
typedef struct ptx_variable {
    const char *name;
    ptx_variable_kind kind;
    uint64_t bytes;
    uint32_t alignment;
} ptx_variable;

typedef struct ptx_contents {
    uint32_t version, target; /* 90 for ".version 9.0", and 75 for ".target sm_75". */
    const ptx_kernel *const *kernels;
    const ptx_variable *variables;
    size_t kernel_count, variable_count;
} ptx_contents;

/* Copies the texts, links them, and reads their declarations. The bodies of functions are read when a kernel
 * first needs them. One module can serve every device. Returns null and sets `error` if a text is damaged. */
ptx_module *ptx_module_parse(const char *const *texts, size_t count, ptx_error *error);

/* Reads every function's body now, for a caller that must refuse a damaged one at once. */
bool ptx_module_verify(ptx_module *module, ptx_error *error);

/* The module must outlive its launches. */
void ptx_module_free(ptx_module *module);

const ptx_contents *ptx_module_contents(const ptx_module *module);

/* Returns null if there is no such kernel. */
const ptx_kernel *ptx_module_find_kernel(const ptx_module *module, const char *name);

/* Writes all the initial bytes of variable `index` to `place`. An initialiser may hold the address of another
 * variable, so `addresses` gives that of each, in the order of ptx_contents.variables. */
void ptx_variable_initialize(const ptx_module *module, size_t index, const uint64_t *addresses, void *place);

/* Decodes the kernel and all that it may call, once. Fails if one of them is damaged. An instruction that is
 * valid but unsupported is no failure here: it stops the launch that reaches it. */
bool ptx_kernel_prepare(const ptx_kernel *kernel, ptx_error *error);

/* Launches */

/* A range of global memory that the kernel may access, and where its first byte is in this process. */
typedef struct ptx_window {
    uint64_t start, bytes;
    char *place;
} ptx_window;

/* The bits that describe an access. An atomic operation has all of the first three. */
enum {
    PTX_READ = 1,
    PTX_WRITE = 2,
    PTX_STRONG = 4, /* Atomic, volatile, relaxed, acquire or release: meant to be seen by running threads. */
    PTX_RESULT_USED = 8, /* An atomic operation whose result the kernel reads. */
};

/* What a kernel needs from the simulator. Each function is called only from within ptx_launch_run(). */
typedef struct ptx_host {
    void *user;

    /* Gives the largest window around [address, address + bytes) that may be read, or written too if `write`.
     * Windows are kept until ptx_launch_run() returns, so this is called about once a slice for each
     * allocation. To refuse, return false: the launch fails with PTX_ILLEGAL_ADDRESS, and with error->text if
     * that was set. */
    bool (*resolve)(void *user, uint64_t address, uint32_t bytes, bool write, ptx_window *window,
                    ptx_error *error);

    /* May be null. Is told the exact global bytes that were accessed, in merged runs that each lie in one
     * window. Runs may repeat and overlap. All of a slice's have been told when ptx_launch_run() returns. */
    void (*accessed)(void *user, uint64_t address, uint64_t bytes, unsigned access);

    /* The text of one printf(), or for standard error that of one failed assert(). */
    void (*print)(void *user, const char *text, size_t length, bool is_error);

    /* malloc() and free() in a kernel. The first returns a multiple of 16, or 0 when the heap is full. The
     * second returns false if the address is not a live block of that heap. */
    uint64_t (*allocate)(void *user, uint64_t bytes);
    bool (*release)(void *user, uint64_t address);
} ptx_host;

/* The caller has checked the shape against the device's limits and the kernel's attributes. */
typedef struct ptx_launch_options {
    const ptx_kernel *kernel;
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* Zeros for the kernel's own, or none. */
    uint32_t dynamic_shared_bytes;
    const void *arguments;     /* kernel->argument_bytes of them, which are copied. */
    const uint64_t *addresses; /* Of the module's variables on this device. It must outlive the launch. */
    uint64_t seed;             /* Picks the order of blocks and warps. */
    bool is_cooperative;       /* Allows grid.sync(). */
    uint32_t multiprocessors;  /* For %smid and %nsmid. 0 means 1. */
    /* How many blocks fit on the device and so can wait for each other. At least four clusters do. */
    uint32_t resident_blocks;
    uint64_t *clock; /* The device's nanoseconds, which are also its cycles. The launch advances it. */
    ptx_host host;
} ptx_launch_options;

typedef enum ptx_progress {
    PTX_FINISHED,
    PTX_RUNNING, /* The slice is used up. */
    /* The kernel polls memory that does not change, and has changed none itself. Run something else and call
     * again. A loop that gives up after some tries looks the same, so only a long run of these is a deadlock.
     */
    PTX_WAITING,
    PTX_FAULTED,
} ptx_progress;

/* Prepares the kernel if need be, and runs nothing. Returns null and sets `error` on failure. */
ptx_launch *ptx_launch_start(const ptx_launch_options *options, ptx_error *error);

/* Runs a slice of about `steps` instructions of a warp; 100,000 take a few milliseconds. The same seed,
 * slices and memory give the same run. Sets `error` for PTX_FAULTED, and error->where for PTX_WAITING too. */
ptx_progress ptx_launch_run(ptx_launch *launch, uint64_t steps, ptx_error *error);

/* Ends a launch in any state. */
void ptx_launch_free(ptx_launch *launch);

#endif
