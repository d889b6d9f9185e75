#include "check/driver/instructions.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum {
    INSTRUCTION_BYTES = 16,
    ZERO_REGISTER = 255,
    SYMBOL_IS_CUDA_OBJECT = 13,
    SYMBOL_IS_MANAGED = 4,
    SYMBOL_IS_KERNEL = 0x10
};

typedef struct cubin {
    const char *image;
    size_t bytes;
    Elf64_Ehdr header;
    int architecture; /* 90 for compute capability 9.0 */
} cubin;

static bool is_strong(const cubin *file, uint64_t high) {
    unsigned ordering = high >> 13 & 15; /* strength and scope; a block's scope orders no other kernel */
    if (file->architecture < 80)
        return ordering >= 10;
    return ordering == 7 || ordering == 10 || ordering == 12;
}

static bool is_atomic(uint64_t low) {
    switch (low & 0x1ff) {
    case 0x18a: /* ATOM */
    case 0x18b: /* ATOM.CAS */
    case 0x1a2: /* ATOM, of floats */
    case 0x1a3: /* ATOMG, of floats */
    case 0x1a8: /* ATOMG */
    case 0x1a9: /* ATOMG.CAS */
        return true;
    default:
        return false;
    }
}

static bool may_carry_flag(const cubin *file, uint64_t low, uint64_t high) {
    switch (low & 0x1ff) {
    case 0x180: /* LD */
    case 0x181: /* LDG */
    case 0x185: /* ST */
    case 0x186: /* STG */
        return is_strong(file, high);
    default:
        return is_atomic(low) && (low >> 16 & 255) != ZERO_REGISTER;
    }
}

static bool is_reduction(uint64_t low) {
    return (low & 0x1ff) == 0x18e || (low & 0x1ff) == 0x1a6; /* RED, and REDG of floats */
}

static bool is_system_atomic(const cubin *file, uint64_t low, uint64_t high) {
    return (is_atomic(low) || is_reduction(low)) && (high >> 13 & 15) == (file->architecture < 80 ? 11 : 10);
}

static unsigned traits_of(const cubin *file, uint64_t low) {
    unsigned opcode = low & 0x1ff;
    switch (opcode) {
    case 0x02d: /* PREEXIT */
        return CODE_TRIGGERS_NEXT;
    case 0x02e: /* ACQBULK */
        return CODE_AWAITS_PREVIOUS;
    case 0x160: /* TEX */
    case 0x161:
    case 0x166: /* TLD */
    case 0x167:
        return CODE_USES_TEXTURES;
    case 0x18f: /* CCTL, as after an acquiring load */
    case 0x192: /* MEMBAR */
        return CODE_MAY_POLL;
    case 0x1ae: /* LDGSTS */
        return CODE_COPIES_ASYNC;
    case 0x1b4: /* UTMALDG */
        return CODE_LOADS_BY_MAP;
    case 0x1b5: /* UTMASTG */
        return CODE_STORES_BY_MAP;
    case 0x1b6: /* UTMAREDG */
        return CODE_STORES_BY_MAP | CODE_REDUCES_BY_MAP;
    case 0x1f0: /* HGMMA */
    case 0x1f1: /* IGMMA */
    case 0x1f2: /* BGMMA */
    case 0x1f3: /* QGMMA */
        return file->architecture == 90 ? CODE_MULTIPLIES : 0;
    default:
        return opcode >= 0x197 && opcode <= 0x19e ? CODE_USES_TEXTURES : 0; /* SULD, SUST */
    }
}

static bool is_load(uint64_t low) {
    return (low & 0x1fe) == 0x180;
}

/* __ldcg() becomes an LDG with the device's scope. The atomic loads of CUDA C++ take a generic address, and
 * become an LD. */
static bool may_be_hint(const cubin *file, uint64_t low, uint64_t high) {
    return (low & 0x1ff) == 0x181 && (high >> 13 & 15) == (file->architecture < 80 ? 10 : 7);
}

/* Every function ends in a branch to itself, which is no loop of the program. */
static bool may_jump_back(const cubin *file, uint64_t low, uint64_t high) {
    unsigned opcode = low & 0x1ff;
    uint64_t to_itself = file->architecture < 90 ? 0xfffffff000007947 : 0xfffffffc00fc7947;
    if (opcode == 0x147) /* BRA, whose distance has its sign in bit 81 */
        return (high >> 17 & 1) && low != to_itself;
    return opcode >= 0x143 && opcode <= 0x150 && opcode != 0x145 && opcode != 0x146 && opcode != 0x148 &&
           opcode != 0x14d; /* calls, jumps and returns, but not BSSY, YIELD, WARPSYNC and EXIT */
}

static bool read_section(const cubin *file, size_t index, Elf64_Shdr *section) {
    size_t room = (file->bytes - file->header.e_shoff) / sizeof *section;
    if (index >= room)
        return false;
    memcpy(section, file->image + file->header.e_shoff + index * sizeof *section, sizeof *section);
    return section->sh_offset <= file->bytes && section->sh_size <= file->bytes - section->sh_offset;
}

static bool scan_function(const cubin *file, const char *code, size_t bytes, code_facts *facts) {
    size_t room = 0;
    bool follows_strong_load = false;
    for (size_t offset = 0; offset + INSTRUCTION_BYTES <= bytes; offset += INSTRUCTION_BYTES) {
        uint64_t words[2];
        memcpy(words, code + offset, sizeof words);
        facts->traits |= traits_of(file, words[0]) | (is_reduction(words[0]) ? CODE_REDUCES : 0);
        facts->traits |= is_system_atomic(file, words[0], words[1]) ? CODE_SYSTEM_ATOMICS : 0;
        if (follows_strong_load && may_jump_back(file, words[0], words[1]))
            facts->traits |= CODE_MAY_POLL;
        if (!may_carry_flag(file, words[0], words[1]))
            continue;
        follows_strong_load |= is_load(words[0]);
        if (is_load(words[0]) && (!facts->is_kernel || !may_be_hint(file, words[0], words[1])))
            facts->traits |= CODE_MAY_POLL;
        if (facts->flag_count == room) {
            room = 2 * room + 8;
            uint32_t *larger = realloc(facts->flag_offsets, room * sizeof *larger);
            if (!larger)
                return false;
            facts->flag_offsets = larger;
        }
        facts->flag_offsets[facts->flag_count++] = (uint32_t)offset;
    }
    return true;
}

static bool add_function(const cubin *file, const Elf64_Sym *symbol, const Elf64_Shdr *names,
                         module_facts *module) {
    Elf64_Shdr code;
    /* A function at an offset lies inside its caller's section, and is read with that. */
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_value != 0 ||
        symbol->st_name >= names->sh_size || !read_section(file, symbol->st_shndx, &code) ||
        !(code.sh_flags & SHF_EXECINSTR))
        return true;
    code_facts facts = {.is_kernel = symbol->st_other & SYMBOL_IS_KERNEL};
    bool scanned = scan_function(file, file->image + code.sh_offset, code.sh_size, &facts);
    if (scanned && !facts.flag_count && !facts.traits)
        return true;
    facts.name = strndup(file->image + names->sh_offset + symbol->st_name, names->sh_size - symbol->st_name);
    code_facts *larger =
        scanned && facts.name ? realloc(module->functions, (module->count + 1) * sizeof *larger) : NULL;
    if (!larger) {
        free(facts.name);
        free(facts.flag_offsets);
        return false;
    }
    module->functions = larger;
    module->functions[module->count++] = facts;
    return true;
}

static void add_variable(const cubin *file, const Elf64_Sym *symbol, const Elf64_Shdr *names,
                         module_facts *module) {
    int type = ELF64_ST_TYPE(symbol->st_info);
    /* Libraries define hundreds of empty objects, and strings whose names begin with a dollar. */
    if ((type != STT_OBJECT && type != SYMBOL_IS_CUDA_OBJECT) || symbol->st_size <= 1 ||
        symbol->st_name >= names->sh_size)
        return;
    char *name = strndup(file->image + names->sh_offset + symbol->st_name, names->sh_size - symbol->st_name);
    if (name && name[0] != '$' && name[0] != '.' && strncmp(name, "__", 2) != 0)
        LIST_PUSH(module->variables, (module_variable){name, symbol->st_other & SYMBOL_IS_MANAGED});
    else
        free(name);
}

bool instructions_read(const void *image, size_t bytes, module_facts *facts) {
    *facts = (module_facts){0};
    cubin file = {.image = image, .bytes = bytes};
    if (!image || bytes < sizeof file.header)
        return false;
    memcpy(&file.header, image, sizeof file.header);
    if (memcmp(file.header.e_ident, ELFMAG, SELFMAG) != 0 || file.header.e_machine != EM_CUDA ||
        file.header.e_shoff > bytes)
        return false;
    int shift = file.header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
    file.architecture = facts->architecture = (int)(file.header.e_flags >> shift & 255);
    for (size_t i = 0; i < file.header.e_shnum; i++) {
        Elf64_Shdr symbols, names;
        if (!read_section(&file, i, &symbols) || symbols.sh_type != SHT_SYMTAB ||
            !read_section(&file, symbols.sh_link, &names))
            continue;
        for (size_t k = 0; k < symbols.sh_size / sizeof(Elf64_Sym); k++) {
            Elf64_Sym symbol;
            memcpy(&symbol, file.image + symbols.sh_offset + k * sizeof symbol, sizeof symbol);
            add_variable(&file, &symbol, &names, facts);
            if (!add_function(&file, &symbol, &names, facts)) {
                instructions_free(facts);
                return false;
            }
        }
        return true;
    }
    return false;
}

void instructions_free(module_facts *facts) {
    for (size_t i = 0; i < facts->count; i++) {
        free(facts->functions[i].name);
        free(facts->functions[i].flag_offsets);
    }
    for (size_t i = 0; i < facts->variables.count; i++)
        free(facts->variables.items[i].name);
    free(facts->variables.items);
    free(facts->functions);
    *facts = (module_facts){0};
}
