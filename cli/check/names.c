#include "cli/check/names.h"

#include "cli/check/texts.h"

#include <dlfcn.h>
#include <string.h>

#define SEPARATORS "<>(){}:,&*# "

const char *name_demangle(const char *symbol) {
    static char *(*demangle)(const char *, char *, size_t *, int *);
    static bool has_looked;
    if (!text_starts_with(symbol, "_Z"))
        return symbol;
    if (!has_looked) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
        library = library ? library : dlopen("libc++abi.so.1", RTLD_LAZY);
        *(void **)&demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
        has_looked = true;
    }
    int status;
    char *name = demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
    return name ? texts_adopt(name) : symbol;
}

const char *name_shorten(const char *name) {
    static const char anonymous[] = "(anonymous namespace)::", operator_word[] = "operator";
    if (!name)
        return NULL;
    char *shortened = text_of("%s", name), *to = shortened;
    int depth = 0;
    bool had_parameters = false;
    for (const char *at = name; *at; at++) {
        if (!depth && text_starts_with(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (!depth && text_starts_with(at, operator_word)) {
            const char *sign = at + strlen(operator_word);
            size_t length =
                strlen(operator_word) + (text_starts_with(sign, "()") ? 2 : strspn(sign, "<>=-[]"));
            to = mempcpy(to, at, length);
            at += length - 1;
        } else if (strchr("<([", *at)) {
            had_parameters |= !depth++ && *at == '(';
        } else if (depth) {
            depth -= strchr(">)]", *at) != NULL;
        } else if (*at == ' ' && had_parameters) {
            break;
        } else if (*at == ' ') {
            to = shortened;
        } else {
            *to++ = *at;
        }
    }
    *to = 0;
    return *shortened ? shortened : name;
}

static bool names_an_operation(const char *word) {
    static const char *const wrappers[] = {"gpu_kernel",    "launch_",       "BinaryFunctor",
                                           "AUnaryFunctor", "BUnaryFunctor", "gpu_index_kernel"};
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++)
        if (text_starts_with(word, wrappers[i]))
            return false;
    return text_holds(word, "unctor") || text_holds(word, "Ops") || text_holds(word, "kernel") ||
           text_holds(word, "Kernel");
}

const char *name_by_purpose(const char *name) {
    const char *shortened = name_shorten(name);
    bool is_generic =
        text_starts_with(shortened, "at::native::") &&
        (text_holds(shortened, "elementwise_kernel") || text_holds(shortened, "::reduce_kernel") ||
         text_holds(shortened, "multi_tensor_apply_kernel"));
    const char *arguments = is_generic ? strchr(name, '<') : NULL;
    char *rest = NULL;
    for (char *word = arguments ? strtok_r(text_of("%s", arguments), SEPARATORS, &rest) : NULL; word;
         word = strtok_r(NULL, SEPARATORS, &rest))
        if (names_an_operation(word))
            return word;
    return shortened;
}
