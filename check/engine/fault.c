#include "check/engine/fault.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

/* A fault that comes back this often with nothing gained is the program's own. */
enum {
    MOST_RETRIES = 100
};

static fault_action (*fault_handler)(uint64_t address, fault_access access);
static void (*step_handler)(void);
static struct sigaction programs_fault, programs_trap;
static _Thread_local bool is_stepping;
static _Thread_local void *last_address;
static _Thread_local int retries;

#ifdef __x86_64__
enum {
    TRAP_FLAG = 0x100,
    ERROR_IS_WRITE = 2
};

bool fault_can_step(void) {
    return true;
}

static fault_access access_of(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_ERR] & ERROR_IS_WRITE ? FAULT_WRITE : FAULT_READ;
}

static void set_stepping(ucontext_t *context, bool steps) {
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = steps ? *flags | TRAP_FLAG : *flags & ~(greg_t)TRAP_FLAG;
    is_stepping = steps;
}
#else
bool fault_can_step(void) {
    return false;
}

static fault_access access_of(const ucontext_t *context) {
    (void)context;
    return FAULT_EITHER;
}

static void set_stepping(ucontext_t *context, bool steps) {
    (void)context;
    is_stepping = steps;
}
#endif

static void pass_on(const struct sigaction *programs, int number, siginfo_t *info, void *context) {
    if (programs->sa_flags & SA_SIGINFO) {
        programs->sa_sigaction(number, info, context);
    } else if (programs->sa_handler != SIG_DFL && programs->sa_handler != SIG_IGN) {
        programs->sa_handler(number);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void catch_fault(int number, siginfo_t *info, void *context) {
    fault_action action = FAULT_NOT_OURS;
    if (info->si_code == SEGV_ACCERR || info->si_code == SEGV_PKUERR)
        action = fault_handler((uintptr_t)info->si_addr, access_of(context));
    retries = action == FAULT_STALE && info->si_addr == last_address ? retries + 1 : 0;
    last_address = info->si_addr;
    if (action == FAULT_NOT_OURS || retries > MOST_RETRIES)
        pass_on(&programs_fault, number, info, context);
    else if (action == FAULT_STEP)
        set_stepping(context, true);
}

static void catch_trap(int number, siginfo_t *info, void *context) {
    if (!is_stepping) {
        pass_on(&programs_trap, number, info, context);
        return;
    }
    set_stepping(context, false);
    step_handler();
}

static void take_signal(int number, void (*handler)(int, siginfo_t *, void *), struct sigaction *programs) {
    /* The engine itself may fault inside the handler, when it compares pinned memory. */
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_NODEFER}, old;
    if (sigaction(number, NULL, &old) != 0 || old.sa_sigaction == handler)
        return;
    *programs = old;
    sigaction(number, &ours, NULL);
}

void fault_install(fault_action (*on_fault)(uint64_t address, fault_access access),
                   void (*after_step)(void)) {
    if (!fault_handler) {
        fault_handler = on_fault;
        step_handler = after_step;
    }
    take_signal(SIGSEGV, catch_fault, &programs_fault);
    take_signal(SIGTRAP, catch_trap, &programs_trap);
}
