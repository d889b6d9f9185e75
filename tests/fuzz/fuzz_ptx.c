/* Any text as PTX. What is accepted is also run for a while, and must keep to the memory that it is given. */
#include "fuzz/fuzz.h"
#include "sim/ptx/ptx.h"

#include <string.h>

enum {
    START = 1 << 20,
    BYTES = 4096,
    MOST_VARIABLES = 16,
    MOST_KERNELS = 3,
    MOST_PRIVATE_BYTES = 1 << 16,
};

static bool resolve(void *user, uint64_t address, uint32_t bytes, bool write, ptx_window *window,
                    ptx_error *error) {
    (void)write;
    (void)error;
    *window = (ptx_window){START, BYTES, user};
    return address - START < BYTES && bytes <= START + BYTES - address;
}

static void check_access(void *user, uint64_t address, uint64_t bytes, unsigned access) {
    (void)user;
    if (address - START >= BYTES || bytes > START + BYTES - address || !(access & (PTX_READ | PTX_WRITE)))
        FAIL("an access lies outside its window");
}

static void check_text(void *user, const char *text, size_t length, bool is_error) {
    (void)user;
    (void)is_error;
    if (length > 0 && !text)
        FAIL("there is no text to print");
}

static uint64_t allocate(void *user, uint64_t bytes) {
    (void)user;
    return bytes <= BYTES ? START : 0;
}

static bool release(void *user, uint64_t address) {
    (void)user;
    return address == START;
}

static void run(const ptx_kernel *kernel, const uint64_t *addresses, char *memory) {
    ptx_error error;
    uint64_t arguments[BYTES / sizeof(uint64_t)], clock = 0;
    for (size_t i = 0; i < sizeof arguments / sizeof *arguments; i++)
        arguments[i] = START;
    if (!ptx_kernel_prepare(kernel, &error) || kernel->argument_bytes > BYTES ||
        kernel->required_cluster[0] || kernel->shared_bytes > MOST_PRIVATE_BYTES ||
        kernel->local_bytes > MOST_PRIVATE_BYTES)
        return;
    ptx_launch *launch = ptx_launch_start(
        &(ptx_launch_options){.kernel = kernel,
                              .grid = {2, 1, 1},
                              .block = {40, 1, 1},
                              .dynamic_shared_bytes = 256,
                              .arguments = arguments,
                              .addresses = addresses,
                              .clock = &clock,
                              .host = {memory, resolve, check_access, check_text, allocate, release}},
        &error);
    if (launch && ptx_launch_run(launch, 1000, &error) == PTX_FAULTED &&
        (error.code == PTX_OK || !error.text[0]))
        FAIL("a fault has no cause");
    ptx_launch_free(launch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ptx_error error = {0};
    char *text = strndup((const char *)data, size), *memory = calloc(1, BYTES);
    ptx_module *module = text && memory ? ptx_module_parse((const char *const *)&text, 1, &error) : NULL;
    const ptx_contents *contents =
        module && ptx_module_verify(module, &error) ? ptx_module_contents(module) : NULL;
    if (!contents && (error.code == PTX_OK || !error.text[0]))
        FAIL("a text was refused with no cause");
    uint64_t addresses[MOST_VARIABLES];
    for (size_t i = 0; i < MOST_VARIABLES; i++)
        addresses[i] = START;
    if (contents && contents->variable_count <= MOST_VARIABLES) {
        for (size_t i = 0; i < contents->variable_count; i++)
            if (contents->variables[i].bytes <= BYTES)
                ptx_variable_initialize(module, i, addresses, memory);
        for (size_t i = 0; i < contents->kernel_count && i < MOST_KERNELS; i++)
            run(contents->kernels[i], addresses, memory);
    }
    if (module)
        ptx_module_free(module);
    free(memory);
    free(text);
    return 0;
}
