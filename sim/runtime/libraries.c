/* CUDA's libraries: device code that a program loads once for every context. The runtime and the driver share
 * their handles. */
#include "sim/core/image.h"
#include "sim/core/module.h"
#include "sim/runtime/symbols.h"

static sim_code load(void **out_library, const void *image) {
    ptx_module *code;
    SIM_NEED(out_library && image);
    SIM_TRY(sim_image_read_whole(&code, image, "a library"));
    *out_library = sim_handle_open(SIM_LIBRARY, sim_program_create(code));
    return SIM_OK;
}

static sim_code unload(const void *library) {
    SIM_FIND(sim_program, program, SIM_LIBRARY, library);
    sim_handle_close(SIM_LIBRARY, library);
    sim_program_destroy(program);
    return SIM_OK;
}

static sim_code find(const void **out_symbol, const void *library, const char *name, bool is_kernel) {
    SIM_NEED(out_symbol && name);
    SIM_FIND(sim_program, program, SIM_LIBRARY, library);
    *out_symbol = sim_program_find(program, name, is_kernel);
    return *out_symbol ? SIM_OK : SIM_NOT_FOUND;
}

static sim_code find_variable(uint64_t *out_address, size_t *out_bytes, const void *library,
                              const char *name) {
    const void *variable = NULL;
    SIM_NEED(out_address || out_bytes);
    SIM_TRY(find(&variable, library, name, false));
    return sim_symbol_address(out_address ? out_address : &(uint64_t){0}, out_bytes, variable, 0, 0);
}

/* Either output may be null. */
static sim_code list_kernels(const void **out_kernels, unsigned room, unsigned *out_count,
                             const void *library) {
    SIM_NEED(out_kernels || out_count);
    SIM_FIND(sim_program, program, SIM_LIBRARY, library);
    unsigned count = 0;
    for (const void *kernel; (kernel = sim_program_kernel(program, count)); count++)
        if (out_kernels && count < room)
            out_kernels[count] = kernel;
    return out_count ? ANSWER(unsigned, out_count, count) : SIM_OK;
}

/* The attribute belongs to the kernel in the device's primary context. */
static sim_code access_attribute(const void *kernel, int attribute, int *value, bool sets, int device) {
    void *function, *previous = sim_context_current_handle();
    SIM_TRY(sim_device_check(device));
    sim_code code = THEN(sim_context_enter_primary(device),
                         THEN(sim_symbol_function(&function, kernel),
                              sim_function_attribute(function, attribute, value, sets)));
    sim_context_set(previous);
    return code;
}

#define LIBRARY_ENTRY(name, parameters, work) \
    ENTRY(cuLibrary##name, parameters, work) RUNTIME_ENTRY(cudaLibrary##name, parameters, work)

/* The options that follow the image only tune a real compiler. */
LIBRARY_ENTRY(LoadData, (void **library, const void *image), load(library, image))
LIBRARY_ENTRY(LoadFromFile, (void **library, const char *path), sim_image_load_file(library, path, load))
LIBRARY_ENTRY(Unload, (void *library), unload(library))
LIBRARY_ENTRY(GetKernel, (const void **kernel, void *library, const char *name),
              find(kernel, library, name, true))
LIBRARY_ENTRY(GetKernelCount, (unsigned *count, void *library), list_kernels(NULL, 0, count, library))
LIBRARY_ENTRY(EnumerateKernels, (const void **kernels, unsigned room, void *library),
              list_kernels(kernels, room, NULL, library))
LIBRARY_ENTRY(GetGlobal, (uint64_t *address, size_t *bytes, void *library, const char *name),
              find_variable(address, bytes, library, name))
LIBRARY_ENTRY(GetManaged, (uint64_t *address, size_t *bytes, void *library, const char *name),
              find_variable(address, bytes, library, name))

ENTRY(cuKernelGetFunction, (void **function, const void *kernel),
      function ? sim_symbol_function(function, kernel) : SIM_INVALID_VALUE)
ENTRY(cuKernelGetAttribute, (int *value, int attribute, const void *kernel, int device),
      access_attribute(kernel, attribute, value, false, device))
ENTRY(cuKernelSetAttribute, (int attribute, int value, const void *kernel, int device),
      access_attribute(kernel, attribute, &value, true, device))
RUNTIME_ENTRY(cudaKernelSetAttributeForDevice, (const void *kernel, int attribute, int value, int device),
              access_attribute(kernel, attribute, &value, true, device))
