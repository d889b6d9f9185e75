/* Reads the calling thread's Python frames from the interpreter's own structures. They cannot change while
 * the thread is in a driver call, but the public way to them needs the interpreter's lock. */
#include "check/engine/stack.h"

#include "check/log_format.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Byte offsets in CPython's 64-bit release builds, from each version's headers. */
typedef struct python_layout {
    int minor;
    int thread_frame, c_frame; /* c_frame is -1 if the thread points straight at its frame */
    int previous, code, position;
    int bytecode; /* in a code object; 0 if `position` is an index, of `index_bytes` each, not a pointer */
    int index_bytes;
    int file, name, first_line;
    int ascii_text, other_text;
} python_layout;

static const python_layout layouts[] = {
    {9, 24, -1, 24, 32, 104, 0, 1, 104, 112, 40, 48, 72},
    {10, 24, -1, 24, 32, 96, 0, 2, 104, 112, 40, 48, 72},
    {11, 56, 8, 48, 32, 56, 184, 0, 112, 120, 72, 48, 72},
    {12, 56, 0, 8, 0, 56, 192, 0, 112, 120, 68, 40, 56},
    {13, 72, -1, 8, 0, 56, 200, 0, 112, 120, 68, 40, 56},
    {14, 72, -1, 8, 0, 56, 208, 0, 112, 120, 68, 40, 56},
};

enum {
    OBJECT_TYPE = 8,
    TEXT_LENGTH = 16,
    TEXT_STATE = 32,
    TEXT_IS_COMPACT = 32,
    TEXT_IS_ASCII = 64
};
enum {
    CACHE_BITS = 12,
    MOST_TEXT_BYTES = 4096
};

static struct {
    const python_layout *layout;
    const char *(*this_thread)(void);
    int (*is_initialized)(void);
    int (*line_of)(const void *code, int offset);
    const void *code_type;
} python;

/* A freed code object's address may be reused, so its parts are in the key too. */
typedef struct frame_key {
    const char *code, *file, *name;
    int offset, first_line;
} frame_key;

static struct {
    frame_key key;
    python_frame frame;
    bool is_programs;
} cache[1 << CACHE_BITS];

static const char *pointer_at(const char *object, int offset) {
    const char *pointer;
    memcpy((void *)&pointer, object + offset, sizeof pointer);
    return pointer;
}

static int integer_at(const char *object, int offset) {
    int value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

void stack_find_python(void) {
    const char *(*version)(void);
    *(void **)&version = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    *(void **)&python.this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    *(void **)&python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    *(void **)&python.line_of = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    bool has_other_layout = sizeof(void *) != 8 ||
                            dlsym(RTLD_DEFAULT, "_Py_DecRefShared") ||   /* free threads */
                            dlsym(RTLD_DEFAULT, "_Py_NegativeRefcount"); /* debug */
    if (!version || !python.this_thread || !python.is_initialized || !python.line_of || has_other_layout)
        return;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        char prefix[16];
        int length = snprintf(prefix, sizeof prefix, "3.%d.", layouts[i].minor);
        if (strncmp(version(), prefix, (size_t)length) == 0)
            python.layout = &layouts[i];
    }
}

static size_t encode(uint32_t character, char *out) {
    /* Python keeps a file name's undecodable bytes as lone surrogates. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        out[0] = (char)(character & 0xff);
        return 1;
    }
    size_t length = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)((0xff00u >> length | character) & 0xff);
    return length;
}

static interned *read_text(const char *object) {
    int state = integer_at(object, TEXT_STATE);
    size_t length = (size_t)pointer_at(object, TEXT_LENGTH), width = (size_t)(state >> 2 & 7);
    if (!(state & TEXT_IS_COMPACT) || width > sizeof(uint32_t))
        return NULL;
    if (state & TEXT_IS_ASCII)
        return intern(object + python.layout->ascii_text, length);
    char text[MOST_TEXT_BYTES];
    size_t bytes = 0;
    for (size_t i = 0; i < length && bytes + 4 <= sizeof text; i++) {
        uint32_t character = 0;
        memcpy(&character, object + python.layout->other_text + i * width, width);
        bytes += encode(character, text + bytes);
    }
    return intern(text, bytes);
}

/* False for the interpreter's own frames, which run no code of the program. */
static bool read_frame(const char *frame, python_frame *out) {
    const python_layout *layout = python.layout;
    const char *code = pointer_at(frame, layout->code);
    code -= (uintptr_t)code & 3; /* from 3.14 the low bits are a tag */
    if (!code || pointer_at(code, OBJECT_TYPE) != python.code_type)
        return false;
    int offset = layout->bytecode ? (int)(pointer_at(frame, layout->position) - (code + layout->bytecode))
                                  : integer_at(frame, layout->position) * layout->index_bytes;
    frame_key key = {code, pointer_at(code, layout->file), pointer_at(code, layout->name), offset,
                     integer_at(code, layout->first_line)};
    size_t slot =
        ((uintptr_t)code + (unsigned)offset * 0x10001ull) * 0x9e3779b97f4a7c15u >> (64 - CACHE_BITS);
    if (memcmp(&cache[slot].key, &key, sizeof key) != 0) {
        cache[slot].key = key;
        cache[slot].frame =
            (python_frame){read_text(key.file), read_text(key.name), python.line_of(code, offset)};
        cache[slot].is_programs =
            cache[slot].frame.file && strcmp(cache[slot].frame.file->data, "<shim>") != 0;
    }
    *out = cache[slot].frame;
    return cache[slot].is_programs;
}

interned *stack_python(void) {
    const python_layout *layout = python.layout;
    const char *thread = layout && python.is_initialized() ? python.this_thread() : NULL;
    if (!thread)
        return NULL;
    const char *frame = pointer_at(thread, layout->thread_frame);
    if (frame && layout->c_frame >= 0)
        frame = pointer_at(frame, layout->c_frame);
    python_frame frames[LOG_MAX_FRAMES];
    size_t count = 0;
    for (; frame && count < LOG_MAX_FRAMES; frame = pointer_at(frame, layout->previous))
        count += read_frame(frame, &frames[count]);
    return intern(frames, count * sizeof *frames);
}
