/* What all of the simulator shares: one lock, the settings, the counts and the sticky fault. Everything in
 * sim/core/ runs with the lock held, unless it says otherwise. */
#ifndef SIM_CORE_WORLD_H
#define SIM_CORE_WORLD_H

#include "sim/core/code.h"
#include "sim/core/settings.h"
#include "sim/towpath_sim.h"

#include <pthread.h>

/* How a vendor's driver differs. Each library defines one. */
typedef struct sim_vendor {
    bool is_hip; /* a current device in place of a stack of contexts; no call to start it */
    bool pageable_copies_block;
    bool frees_wait;
    bool destroying_stream_waits;
    bool foreign_copies_leave_stream; /* for the null stream of the memory's device */
} sim_vendor;
extern const sim_vendor sim_this_vendor;

typedef struct sim_world {
    pthread_mutex_t lock;
    sim_settings settings;
    tow_sim_counts counts;
    bool is_started;  /* by cuInit() */
    bool is_checking; /* the race checker listens */
} sim_world;
extern sim_world sim;

typedef struct sim_thread {
    uint64_t id;
    const char *call;          /* the driver function that it is in */
    bool is_in_runtime;        /* That function is of CUDA's runtime API. */
    bool zero_is_per_thread;   /* for this call */
    bool is_shape_invalid;     /* of its latest launch, for which CUDA 12's runtime has an error of its own */
    sim_code refusal;          /* of the latest call that did not begin */
    int capture_mode;          /* a sim_capture_mode */
    struct sim_worker *worker; /* if it runs host functions */
} sim_thread;
extern _Thread_local sim_thread sim_self;

/* The first lock reads the environment, and exits if that is wrong. */
void sim_lock(void);
void sim_unlock(void);

/* True in the child of a process that had started the driver. Needs no lock. */
bool sim_is_forked(void);

/* Lets go of the lock until sim_wake(), or for at most `microseconds` if that is not 0. May return early. */
void sim_sleep(uint64_t microseconds);
void sim_wake(void);

/* Starts a thread that takes no signals and is never joined. */
void sim_start_thread(void *(*run)(void *), void *context);

/* A number that is never given again, and never 0. */
uint64_t sim_new_id(void);

/* The seed's next number below `bound`. */
uint64_t sim_draw(uint64_t bound);
void sim_restart_draws(void);

/* Describes a misuse of the current call on stderr, counts it, and returns `code`. */
__attribute__((format(printf, 2, 3))) sim_code sim_complain(sim_code code, const char *format, ...);

/* A C++ symbol as its source spells it, where the program has the C++ library. The caller frees it. */
char *sim_readable_name(const char *symbol);

/* Ends the process, for something that the program needs and the simulator cannot do. */
__attribute__((format(printf, 2, 3), noreturn)) void sim_stop(const char *subject, const char *format, ...);

/* Raises the sticky fault for the queued work `name`. Only the first is described. */
__attribute__((format(printf, 3, 4))) void sim_fault(sim_code code, const char *name, const char *format,
                                                     ...);

#endif
