/* The functions that the driver gives to kernels: printf(), assert(), malloc() and free(). */
#include "sim/ptx/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_TEXT (1 << 16)
#define WIDEST_FIELD 4096

typedef struct caller {
    ptx_warp *warp;
    const ptx_instruction *in;
    uint32_t lane;
    const ptx_call_site *site;
} caller;

static uint8_t *slot_of(const caller *call, const ptx_slot *slot) {
    const ptx_warp *warp = call->warp;
    return warp->local + (size_t)call->lane * warp->local_bytes + warp->frame->base + slot->offset;
}

static uint64_t argument(const caller *call, size_t number) {
    uint64_t value = 0;
    const ptx_slots *slots = &call->site->arguments;
    if (number < slots->count)
        memcpy(&value, slot_of(call, &slots->items[number]),
               slots->items[number].bytes < 8 ? slots->items[number].bytes : 8);
    return value;
}

static void answer(const caller *call, uint64_t value) {
    const ptx_slots *slots = &call->site->results;
    if (slots->count > 0)
        memcpy(slot_of(call, slots->items), &value, slots->items->bytes < 8 ? slots->items->bytes : 8);
}

static uint64_t read_memory(const caller *call, uint64_t address, uint32_t bytes) {
    uint64_t value = 0;
    const uint8_t *place =
        ptx_access(call->warp, call->in, call->lane, PTX_GENERIC, address, bytes, PTX_READ);
    if (place)
        memcpy(&value, place, bytes);
    return value;
}

static char *read_text(const caller *call, uint64_t address, int64_t most) {
    LIST(char) text = {0};
    if (!address)
        return heap_text("(null)");
    for (char c; (int64_t)text.count < most && (c = (char)read_memory(call, address + text.count, 1));)
        LIST_PUSH(text, c);
    LIST_PUSH(text, '\0');
    return text.items;
}

/* The arguments of printf() lie one after the other, each aligned to its size. */
static uint64_t take(const caller *call, uint64_t *next, uint32_t bytes) {
    *next = ptx_align(*next, bytes) + bytes;
    return read_memory(call, *next - bytes, bytes);
}

static int read_width(const caller *call, const char **at, uint64_t *next) {
    long width = **at == '*'                  ? (int32_t)take(call, next, 4)
                 : **at >= '0' && **at <= '9' ? strtol(*at, NULL, 10)
                                              : 0;
    *at += **at == '*' ? 1 : strspn(*at, "0123456789");
    return width > WIDEST_FIELD ? WIDEST_FIELD : width < -WIDEST_FIELD ? -WIDEST_FIELD : (int)width;
}

/* Prints the conversion that follows the % before `*at`, and moves past it. The format that reaches the C
 * library is put together here, so the kernel's text cannot make it read or write anything else. */
static void convert(const caller *call, FILE *out, const char **at, uint64_t *next) {
    const char *start = *at;
    size_t flags = strspn(*at, "-+ #0");
    *at += flags;
    int width = read_width(call, at, next),
        precision = **at == '.' ? (++*at, read_width(call, at, next)) : -1;
    size_t halves = strspn(*at, "h"), longs = strspn(*at + halves, "lLjzt");
    *at += halves + longs;
    char letter = **at, format[32];
    *at += letter != '\0';
    bool is_integer = letter && strchr("diouxX", letter), is_signed = letter == 'd' || letter == 'i';
    snprintf(format, sizeof format, "%%%.*s*.*%s%c", flags < 8 ? (int)flags : 8, start,
             is_integer ? "ll" : "", letter);
    if (is_integer) {
        unsigned bits = longs ? 64 : halves > 1 ? 8 : halves ? 16 : 32;
        fprintf(out, format, width, precision,
                (long long)ptx_extend(take(call, next, longs ? 8 : 4), bits, is_signed));
    } else if (letter && strchr("aAeEfFgG", letter)) {
        union {
            uint64_t bits;
            double number;
        } value = {take(call, next, 8)};
        fprintf(out, format, width, precision, value.number);
    } else if (letter == 's') {
        char *text = read_text(call, take(call, next, 8), precision < 0 ? LONGEST_TEXT : precision);
        fprintf(out, format, width, precision, text);
        free(text);
    } else if (letter == 'c') {
        fprintf(out, format, width, precision, (int)take(call, next, 4));
    } else if (letter == 'p') {
        fprintf(out, format, width, precision, (void *)(uintptr_t)take(call, next, 8));
    } else {
        fprintf(out, "%%%.*s", letter == '%' ? 0 : (int)(*at - start), start);
    }
}

static void print(const caller *call) {
    const ptx_host *host = &call->warp->launch->options.host;
    char *format = read_text(call, argument(call, 0), LONGEST_TEXT), *text = NULL;
    size_t length = 0;
    uint64_t next = argument(call, 1), taken = 0;
    FILE *out = open_memstream(&text, &length);
    for (const char *at = format; out && *at;) {
        uint64_t before = next;
        if (*at++ == '%')
            convert(call, out, &at, &next);
        else
            fputc(at[-1], out);
        taken += next != before;
    }
    if (out && fclose(out) == 0 && !call->warp->launch->has_faulted)
        host->print(host->user, text, length, false);
    answer(call, taken);
    free(text);
    free(format);
}

static void fail_assertion(const caller *call) {
    const ptx_host *host = &call->warp->launch->options.host;
    const uint32_t *block = call->warp->block->index;
    uint32_t thread[3], line = (uint32_t)argument(call, 2);
    char *condition = read_text(call, argument(call, 0), LONGEST_TEXT),
         *file = read_text(call, argument(call, 1), LONGEST_TEXT);
    char *function = read_text(call, argument(call, 3), LONGEST_TEXT), *text;
    ptx_thread_index(call->warp, call->lane, thread);
    int length =
        asprintf(&text, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file,
                 line, function, block[0], block[1], block[2], thread[0], thread[1], thread[2], condition);
    if (length >= 0) {
        host->print(host->user, text, (size_t)length, true);
        free(text);
    }
    ptx_fault(call->warp, call->in, call->lane, PTX_ASSERT, "the assertion %.300s fails", condition);
    free(condition);
    free(file);
    free(function);
}

bool ptx_call_builtin(ptx_warp *warp, const ptx_instruction *in, uint32_t lane, const char *name,
                      const ptx_call_site *site) {
    const ptx_host *host = &warp->launch->options.host;
    const caller call = {warp, in, lane, site};
    warp->launch->progress++;
    if (strcmp(name, "vprintf") == 0) {
        print(&call);
    } else if (strcmp(name, "__assertfail") == 0) {
        fail_assertion(&call);
    } else if (strcmp(name, "malloc") == 0) {
        answer(&call, host->allocate(host->user, argument(&call, 0)));
    } else if (strcmp(name, "free") == 0) {
        ptx_access_end_slice(warp->launch); /* a window may be of this block */
        if (argument(&call, 0) && !host->release(host->user, argument(&call, 0)))
            ptx_fault(warp, in, lane, PTX_ILLEGAL_ADDRESS,
                      "it frees an address that malloc() did not give, or that is freed already");
    } else {
        return false;
    }
    return true;
}
