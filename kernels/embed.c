/* Puts the device code into the library. The build names the files. */
#include "kernels/catalog.h"

#define EMBED(symbol, path)                                                                         \
    __asm__(".pushsection .rodata\n.balign 4096\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
            ":\n.incbin \"" path "\"\n" #symbol "_end:\n.byte 0\n.popsection");

EMBED(tow__kernel_ptx, TOW_PTX_FOLDER "/kernels.ptx")
EMBED(tow__convert_ptx, TOW_PTX_FOLDER "/convert.ptx")
EMBED(tow__convert_90_ptx, TOW_PTX_FOLDER "/convert_90.ptx")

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
