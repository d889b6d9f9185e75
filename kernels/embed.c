/* Puts the device code into the library. The build names the files. */
#include "kernels/catalog.h"

#define EMBED(symbol, path)                                                                         \
    __asm__(".pushsection .rodata\n.balign 4096\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
            ":\n.incbin \"" path "\"\n" #symbol "_end:\n.byte 0\n.popsection");

#define PTX(name)                                             \
    EMBED(tow__##name##_ptx, TOW_PTX_FOLDER "/" #name ".ptx") \
    extern __attribute__((visibility("hidden"))) const char tow__##name##_ptx[];
PTX(kernels)
PTX(kernels_90)
PTX(convert)
PTX(convert_90)

const char *tow__module_ptx(tow__module module, unsigned capability) {
    if (module == TOW__MODULE_COPY)
        return capability >= 90 ? tow__kernels_90_ptx : tow__kernels_ptx;
    return capability >= 90 ? tow__convert_90_ptx : tow__convert_ptx;
}

#ifdef TOW_CODE_OBJECT_FOLDER
#define ARCHITECTURES(X) X(gfx90a) X(gfx942) X(gfx1100)
#else
#define ARCHITECTURES(X)
#endif

#define CODE_OBJECT(name)                                         \
    EMBED(tow__##name, TOW_CODE_OBJECT_FOLDER "/" #name ".hsaco") \
    extern __attribute__((visibility("hidden"))) const unsigned char tow__##name[], tow__##name##_end[];
ARCHITECTURES(CODE_OBJECT)

#define DESCRIPTION(name) {#name, tow__##name, tow__##name##_end},
const tow__code_object tow__kernel_code_objects[] = {ARCHITECTURES(DESCRIPTION){0}};
