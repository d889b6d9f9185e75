#include "check/driver/instructions.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum {
    INSTRUCTION_BYTES = 16,
    ZERO_REGISTER = 255,
    SYMBOL_IS_TEXTURE = 10, /* then a sampler */
    SYMBOL_IS_SURFACE = 12,
    SYMBOL_IS_CUDA_OBJECT = 13,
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

static bool may_carry_flag(const cubin *file, uint64_t low, uint64_t high) {
    switch (low & 0x1ff) {
    case 0x180: /* LD */
    case 0x181: /* LDG */
    case 0x185: /* ST */
    case 0x186: /* STG */
        return is_strong(file, high);
    case 0x18a: /* ATOM */
    case 0x18b: /* ATOM.CAS */
    case 0x1a2: /* ATOM, of floats */
    case 0x1a3: /* ATOMG, of floats */
    case 0x1a8: /* ATOMG */
    case 0x1a9: /* ATOMG.CAS */
        return (low >> 16 & 255) != ZERO_REGISTER;
    default:
        return false;
    }
}

static bool is_unpatchable(uint64_t low) {
    unsigned opcode = low & 0x1ff;
    bool tensor_map = opcode >= 0x1b4 && opcode <= 0x1b6; /* UTMALDG, UTMASTG, UTMAREDG */
    bool texture = opcode == 0x160 || opcode == 0x161 || opcode == 0x166 || opcode == 0x167; /* TEX, TLD */
    bool surface = opcode >= 0x197 && opcode <= 0x19e;                                       /* SULD, SUST */
    return tensor_map || texture || surface;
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
    for (size_t offset = 0; offset + INSTRUCTION_BYTES <= bytes; offset += INSTRUCTION_BYTES) {
        uint64_t words[2];
        memcpy(words, code + offset, sizeof words);
        facts->uses_tensor_map |= is_unpatchable(words[0]);
        facts->has_async_copy |= (words[0] & 0x1ff) == 0x1ae; /* LDGSTS */
        if (!may_carry_flag(file, words[0], words[1]))
            continue;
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
    if (scanned && !facts.flag_count && !facts.uses_tensor_map && !facts.has_async_copy)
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
        LIST_PUSH(module->variables, name);
    else
        free(name);
}

static bool holds_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts;
}

static bool begins_with(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

/* Whether a mangled name's outermost namespace is NVIDIA's. The compiler may wrap it in one for the file. */
static bool is_in_nvidia_namespace(const char *name) {
    if (!begins_with(name, "_ZN"))
        return false;
    name += strlen("_ZN");
    char *outermost;
    size_t length = strtoul(name, &outermost, 10);
    if (begins_with(outermost, "_INTERNAL_"))
        name = outermost + strnlen(outermost, length);
    return begins_with(name, "4cuda") || begins_with(name, "4cute") || begins_with(name, "6thrust");
}

static bool is_state(const cubin *file, const Elf64_Sym *symbol, const Elf64_Shdr *names) {
    /* What the compiler and NVIDIA's headers add to a module: routines, fixed tables, and empty objects. */
    static const char *const routines[] = {"$__internal", "__cuda_sm", NULL};
    static const char *const tables[] = {
        "$str", "__unnamed_", "__cudart_", "__cr_lgamma_table", "precalc_xorwow_", "mrg32k3aM", NULL};
    int type = ELF64_ST_TYPE(symbol->st_info);
    /* The program binds such a reference in its own copy alone. */
    if (type >= SYMBOL_IS_TEXTURE && type <= SYMBOL_IS_SURFACE)
        return true;
    if (symbol->st_shndx == SHN_UNDEF)
        return false;
    const char *name = file->image + names->sh_offset + symbol->st_name;
    if (symbol->st_name >= names->sh_size || !memchr(name, 0, names->sh_size - symbol->st_name))
        return true;
    if (type == STT_FUNC)
        return !(symbol->st_other & SYMBOL_IS_KERNEL) && !holds_any(name, routines);
    return (type == STT_OBJECT || type == SYMBOL_IS_CUDA_OBJECT) && symbol->st_size &&
           !(symbol->st_size == 1 ? is_in_nvidia_namespace(name) : holds_any(name, tables));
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
    file.architecture = (int)(file.header.e_flags >> shift & 255);
    for (size_t i = 0; i < file.header.e_shnum; i++) {
        Elf64_Shdr symbols, names;
        if (!read_section(&file, i, &symbols) || symbols.sh_type != SHT_SYMTAB ||
            !read_section(&file, symbols.sh_link, &names))
            continue;
        for (size_t k = 0; k < symbols.sh_size / sizeof(Elf64_Sym); k++) {
            Elf64_Sym symbol;
            memcpy(&symbol, file.image + symbols.sh_offset + k * sizeof symbol, sizeof symbol);
            facts->has_state |= is_state(&file, &symbol, &names);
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
        free(facts->variables.items[i]);
    free((void *)facts->variables.items);
    free(facts->functions);
    *facts = (module_facts){0};
}
