#include "check/engine/log.h"

#include "check/engine/stack.h"
#include "check/support/map.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FLUSH_BYTES = 1 << 16
};

static struct {
    char path[PATH_MAX], program[PATH_MAX];
    log_header *header;
    bool tracing, broken;
    LIST(char) unwritten;
    uint32_t texts, stacks, findings;
    uint64_t steps;
    number_map counts; /* by a hash of what makes a finding distinct */
} output;

bool log_open(const char *folder, const char *feed, bool tracing) {
    snprintf(output.path, sizeof output.path, "%s/%010d-XXXXXX", folder, (int)getpid());
    int file = mkostemp(output.path, O_CLOEXEC);
    int error = file < 0 ? errno : posix_fallocate(file, 0, sizeof(log_header));
    void *header =
        error ? MAP_FAILED : mmap(NULL, sizeof(log_header), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header == MAP_FAILED)
        fprintf(stderr, "towpath check: process %d is not checked: cannot write in %s: %s\n", (int)getpid(),
                folder, strerror(error ? error : errno));
    if (file >= 0)
        close(file);
    if (header == MAP_FAILED)
        return false;
    if (readlink("/proc/self/exe", output.program, sizeof output.program - 1) < 0)
        output.program[0] = 0;
    output.tracing = tracing;
    output.header = header;
    output.header->process = (uint32_t)getpid();
    snprintf(output.header->feed, sizeof output.header->feed, "%s", feed);
    snprintf(output.header->program, sizeof output.header->program, "%s", program_invocation_short_name);
    output.header->version = LOG_VERSION;
    return true;
}

bool log_is_tracing(void) {
    return output.tracing;
}

log_header *log_counters(void) {
    return output.header;
}

/* Opens the file each time, since a program may close descriptors that it does not know. */
void log_flush(void) {
    size_t bytes = output.unwritten.count, written = 0;
    output.unwritten.count = 0;
    if (!bytes || output.broken)
        return;
    int file = open(output.path, O_WRONLY | O_APPEND | O_CLOEXEC);
    while (file >= 0 && written < bytes) {
        ssize_t count = write(file, output.unwritten.items + written, bytes - written);
        if (count < 0 && errno != EINTR)
            break;
        written += count > 0 ? (size_t)count : 0;
    }
    output.broken = written < bytes;
    if (output.broken)
        snprintf(output.header->trouble, sizeof output.header->trouble, "it could not write its findings: %s",
                 strerror(errno));
    if (file >= 0)
        close(file);
}

static void append(log_record_type type, const void *body, size_t bytes) {
    log_record record = {type, (uint32_t)bytes};
    size_t at = output.unwritten.count;
    output.unwritten.count += sizeof record + bytes;
    output.unwritten.items =
        heap_reserve(output.unwritten.items, &output.unwritten.room, output.unwritten.count, 1);
    memcpy(output.unwritten.items + at, &record, sizeof record);
    memcpy(output.unwritten.items + at + sizeof record, body, bytes);
}

static uint32_t text_number(interned *text) {
    if (text && !text->logged) {
        append(LOG_TEXT, text->data, text->bytes + 1);
        text->logged = ++output.texts;
    }
    return text ? text->logged : 0;
}

/* Finds the binary that holds frame->place. Unlike dladdr(), this does not wait for a library's
 * constructors, which may be making driver calls on another thread. */
static int locate(struct dl_phdr_info *binary, size_t size, void *argument) {
    (void)size;
    log_frame *frame = argument;
    for (int i = 0; i < binary->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &binary->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD ||
            frame->place - binary->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
            continue;
        char *path = realpath(binary->dlpi_name[0] ? binary->dlpi_name : output.program, NULL);
        frame->file = text_number(intern_text(path ? path : binary->dlpi_name));
        frame->place -= binary->dlpi_addr;
        free(path);
        return 1;
    }
    return 0;
}

static uint32_t stack_number(interned *stack, bool is_python) {
    if (!stack || stack->logged)
        return stack ? stack->logged : 0;
    log_frame frames[LOG_MAX_FRAMES] = {0};
    size_t count = stack->bytes / (is_python ? sizeof(python_frame) : sizeof(uintptr_t));
    for (size_t i = 0; i < count; i++) {
        if (is_python) {
            const python_frame *frame = (const python_frame *)stack->data + i;
            frames[i].file = text_number(frame->file);
            frames[i].function = text_number(frame->function);
            frames[i].place = frame->line > 0 ? (uint64_t)frame->line : 0;
        } else {
            frames[i].place = ((const uintptr_t *)stack->data)[i];
            dl_iterate_phdr(locate, &frames[i]);
        }
    }
    append(LOG_STACK, frames, count * sizeof *frames);
    return stack->logged = ++output.stacks;
}

void log_note_creation(log_stream *stream) {
    stream->native_stack = stack_number(stack_native(), false);
    stream->python_stack = stack_number(stack_python(), true);
}

static log_operation describe(const operation *op) {
    return (log_operation){.tick = op->tick,
                           .nanoseconds = op->nanoseconds,
                           .stream = op->stream,
                           .kind = op->kind,
                           .flags = op->flags,
                           .name = text_number(op->name)};
}

static log_operation describe_fully(const operation *op, check_mode mode) {
    if (!op)
        return (log_operation){0};
    log_operation described = describe(op);
    described.mode = mode;
    described.native_stack = stack_number(op->native_stack, false);
    described.python_stack = stack_number(op->python_stack, true);
    return described;
}

static uint64_t hash_place(const operation *op) {
    const void *parts[] = {op->name, op->native_stack, op->python_stack};
    return op->kind == OPERATION_HOST_CHANGE ? 0 : hash_bytes((const void *)parts, sizeof parts);
}

uint32_t log_finding_once(const finding *found) {
    /* A sum, since in a loop each of the two comes first in turn. */
    uint64_t key = hash_place(found->first) + hash_place(found->second) + (uint64_t)EXCUSES * found->kind +
                   found->excuse;
    uint64_t *count = map_get(&output.counts, key);
    output.header->occurrences++;
    if (count) {
        ++*count;
        return LOG_NO_RECORD;
    }
    /* Warnings must not crowd out errors. */
    if (output.findings >= (found->excuse ? LOG_MAX_FINDINGS / 2 : LOG_MAX_FINDINGS)) {
        output.header->findings_left_out++;
        return LOG_NO_RECORD;
    }
    count = &output.header->counts[output.findings++];
    *count = 1;
    map_put(&output.counts, key, count);
    log_finding record = {.kind = found->kind,
                          .excuse = found->excuse,
                          .address = found->bytes.address,
                          .end = found->bytes.end,
                          .bytes = found->bytes.bytes,
                          .block_address = found->memory.address,
                          .block_bytes = found->memory.bytes,
                          .block_kind = (int32_t)found->memory.kind,
                          .block_device = found->memory.device};
    record.first = describe_fully(found->first, found->first_mode);
    record.second = describe_fully(found->second, found->second_mode);
    record.allocation = describe_fully(found->allocation, CHECK_WRITE);
    append(LOG_FINDING, &record, sizeof record);
    log_flush();
    return output.findings - 1;
}

void log_step(const operation *op) {
    if (!output.tracing)
        return;
    if (output.steps++ >= LOG_MAX_STEPS) {
        output.header->steps_left_out++;
        return;
    }
    log_operation step = describe(op);
    append(LOG_STEP, &step, sizeof step);
    if (output.unwritten.count >= FLUSH_BYTES)
        log_flush();
}
