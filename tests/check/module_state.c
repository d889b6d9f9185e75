/* Which symbols show that a second copy of a module would not do what the first does. The names and kinds
 * are as nvcc and ptxas 13.0 write them. */
#include "check/driver/instructions.h"

#include <elf.h>
#include <stdio.h>

enum {
    TEXTURE = 10,
    SURFACE = 12,
    DEFINED = 1,
    NAME_BYTES = 128
};

typedef struct example {
    const char *name;
    unsigned type, section, bytes;
    bool is_state;
} example;

static const example examples[] = {
    {"vprintf", STT_FUNC, SHN_UNDEF, 0, false},
    {".nv.reservedSmem.offset0", STT_OBJECT, SHN_UNDEF, 4, false},
    {"$str$1", STT_OBJECT, DEFINED, 3, false},
    {"__cudart_i2opi_f", STT_OBJECT, DEFINED, 24, false},
    {"_ZN4cuda3std3__48in_placeE", STT_OBJECT, DEFINED, 1, false},
    {"_ZN34_INTERNAL_fa3121c1_6_thr_cu__Z1kPi4cuda3std3__45__cpo3endE", STT_OBJECT, DEFINED, 1, false},
    {"_ZN34_INTERNAL_fa3121c1_6_thr_cu__Z1kPi6thrust23THRUST_300001_SM_900_NS3seqE", STT_OBJECT, DEFINED, 1,
     false},
    {"counter", STT_OBJECT, DEFINED, 4, true},
    {"$k$_Z1oi", STT_FUNC, DEFINED, 256, true},
    {"_ZN3app4cuda4doneE", STT_OBJECT, DEFINED, 1, true},
    {"_ZN14cuda_utilities4doneE", STT_OBJECT, DEFINED, 1, true},
    {"_ZN34_INTERNAL_fa3121c1_6_thr_cu__Z1kPi3app4cuda4doneE", STT_OBJECT, DEFINED, 1, true},
    {"_ZZ1kPN6thrust7complexIfEEE4done", STT_OBJECT, DEFINED, 1, true},
    {"_ZN99_INTERNAL_4cuda", STT_OBJECT, DEFINED, 1, true},
    {"texture", TEXTURE, SHN_UNDEF, 0, true},
    {"surface", SURFACE, SHN_UNDEF, 0, true},
};

typedef struct small_cubin {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2];
    Elf64_Sym symbol;
    char name[NAME_BYTES];
} small_cubin;

static bool is_judged_rightly(const example *given) {
    small_cubin file = {
        .header = {.e_ident = ELFMAG,
                   .e_machine = EM_CUDA,
                   .e_shoff = offsetof(small_cubin, sections),
                   .e_shnum = 2},
        .sections = {{.sh_type = SHT_STRTAB, .sh_offset = offsetof(small_cubin, name), .sh_size = NAME_BYTES},
                     {.sh_type = SHT_SYMTAB,
                      .sh_offset = offsetof(small_cubin, symbol),
                      .sh_size = sizeof(Elf64_Sym)}},
        .symbol = {.st_info = (unsigned char)given->type,
                   .st_shndx = (Elf64_Section)given->section,
                   .st_size = given->bytes}};
    snprintf(file.name, sizeof file.name, "%s", given->name);
    module_facts facts;
    bool is_right = instructions_read(&file, sizeof file, &facts) && facts.has_state == given->is_state;
    instructions_free(&facts);
    return is_right;
}

int main(void) {
    int status = 0;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
        if (is_judged_rightly(&examples[i]))
            continue;
        fprintf(stderr, "%s is %s\n", examples[i].name, examples[i].is_state ? "state" : "no state");
        status = 1;
    }
    return status;
}
