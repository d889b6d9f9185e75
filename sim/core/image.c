#include "sim/core/image.h"

#include "check/support/heap.h"
#include "check/support/map.h"
#include "sim/core/handle.h"
#include "sim/core/world.h"
#include "sim/ptx/container.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for the header of a fat binary, and the end of a text, in a file that is shorter. */
#define PADDING 32
#define WRAPPER_MAGIC 0x466243b1
#define LINKED_VERSION 2
#define LARGEST_CONTAINER (UINT64_C(1) << 31)

/* What fatbinary_section.h calls __fatBinC_Wrapper_t. Separately compiled files are listed in `parts`. */
typedef struct wrapper {
    uint32_t magic, version;
    const void *container;
    const void *const *parts;
} wrapper;

typedef LIST(char *) text_list;

/* A damaged header may claim more bytes than there are, so the kernel copies them, and says how many it
 * could. */
static char *unpack(const void *container, ptx_error *error) {
    uint64_t claimed = ptx_container_bytes(container), bytes = claimed < LARGEST_CONTAINER ? claimed : 0;
    char *copy = heap_zeroed(bytes + 1);
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        sim_stop("a fat binary", "/proc/self/mem cannot be opened");
    ssize_t copied = pread(memory, copy, bytes, (off_t)(uintptr_t)container);
    close(memory);
    char *text =
        ptx_container_unpack(copy, copied > 0 ? (size_t)copied : 0, (uint32_t)sim.settings.capability, error);
    free(copy);
    return text;
}

static bool add_container(text_list *texts, const void *container, ptx_error *error) {
    char *text = unpack(container, error);
    if (text)
        LIST_PUSH(*texts, text);
    return text != NULL;
}

static bool starts_with(const void *image, uint32_t magic) {
    return strncmp(image, (const char *)&magic, sizeof magic) == 0;
}

static bool gather(text_list *texts, const void *image, ptx_error *error) {
    const wrapper *wrapped = image;
    if (strncmp(image, "\177ELF", 4) == 0) {
        *error = (ptx_error){.code = PTX_UNSUPPORTED, .text = PTX_NO_TEXT};
        return false;
    }
    if (starts_with(image, PTX_CONTAINER_MAGIC))
        return add_container(texts, image, error);
    if (!starts_with(image, WRAPPER_MAGIC)) {
        LIST_PUSH(*texts, heap_text(image));
        return true;
    }
    if (wrapped->version != LINKED_VERSION || !wrapped->parts)
        return add_container(texts, wrapped->container, error);
    /* A part with no PTX may be a library that no kernel calls. A call into it stops the run. */
    for (const void *const *part = wrapped->parts; *part; part++)
        if (!add_container(texts, *part, error) && error->code != PTX_UNSUPPORTED)
            return false;
    return texts->count > 0;
}

static ptx_module *parse_once(const text_list *texts, ptx_error *error) {
    static number_map known;
    uint64_t key = 0;
    for (size_t i = 0; i < texts->count; i++)
        key = hash_word(key + hash_bytes(texts->items[i], strlen(texts->items[i])));
    ptx_module *code = map_get(&known, key);
    code = code ? code : ptx_module_parse((const char *const *)texts->items, texts->count, error);
    if (code)
        map_put(&known, key, code);
    return code;
}

sim_code sim_image_read(ptx_module **out_code, const void *image, const char *subject) {
    text_list texts = {0};
    ptx_error error = {.code = PTX_UNSUPPORTED, .text = PTX_NO_TEXT};
    bool is_gathered = gather(&texts, image, &error);
    *out_code = is_gathered ? parse_once(&texts, &error) : NULL;
    for (size_t i = 0; i < texts.count; i++)
        free(texts.items[i]);
    free((void *)texts.items);
    if (*out_code)
        return SIM_OK;
    if (error.code == PTX_UNSUPPORTED)
        sim_stop(subject, "%s", error.text);
    return sim_complain(is_gathered ? SIM_INVALID_PTX : SIM_INVALID_IMAGE, "%s%s%s", error.text,
                        *error.where ? ", at " : "", error.where);
}

sim_code sim_image_read_whole(ptx_module **out_code, const void *image, const char *subject) {
    ptx_error error;
    SIM_TRY(sim_image_read(out_code, image, subject));
    return ptx_module_verify(*out_code, &error)
               ? SIM_OK
               : sim_complain(SIM_INVALID_PTX, "%s, at %s", error.text, error.where);
}

sim_code sim_image_load_file(void **out_handle, const char *path, sim_code (*load)(void **, const void *)) {
    struct stat status;
    SIM_NEED(path);
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rbe") : NULL;
    if (!file)
        return sim_complain(SIM_FILE_NOT_FOUND, "%s: %s", path, strerror(errno));
    char *image = heap_zeroed((size_t)status.st_size + PADDING);
    bool is_read = fread(image, 1, (size_t)status.st_size, file) == (size_t)status.st_size;
    fclose(file);
    sim_code code =
        is_read ? load(out_handle, image) : sim_complain(SIM_FILE_NOT_FOUND, "%s cannot be read", path);
    free(image);
    return code;
}
