#include "sim/core/call.h"

#include "check/events.h"
#include "check/support/heap.h"
#include "check/support/map.h"
#include "sim/core/schedule.h"

#include <stdio.h>
#include <string.h>

static number_map counts_by_name;

static uint64_t *counter_of(const char *name) {
    uint64_t key = hash_bytes(name, sim_plain_name_length(name));
    uint64_t *counter = map_get(&counts_by_name, key);
    if (!counter) {
        counter = heap_zeroed(sizeof *counter);
        map_put(&counts_by_name, key, counter);
    }
    return counter;
}

uint64_t sim_call_count(const char *name) {
    return *counter_of(name);
}

void sim_call_restart_counts(void) {
    map_clear(&counts_by_name, free);
}

static bool is_sticky(sim_code code) {
    return code == 226 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719) ||
           code == 721 || code == 810 || code == 911;
}

static sim_code usual_failure(const char *name) {
    return strstr(name, "Alloc") || strstr(name, "Malloc") || strstr(name, "HostRegister") ? SIM_OUT_OF_MEMORY
                                                                                           : SIM_UNKNOWN;
}

static sim_code injected_failure(const char *name, uint64_t nth_of_name) {
    size_t length = sim_plain_name_length(name);
    for (int i = 0; i < sim.settings.failure_count; i++) {
        const sim_failure *failure = &sim.settings.failures[i];
        bool is_any = strcmp(failure->call, "any") == 0;
        bool is_named = strncmp(failure->call, name, length) == 0 && !failure->call[length];
        uint64_t nth = is_any ? sim.counts.calls : nth_of_name;
        if (!(is_any || is_named) || nth < failure->nth || (nth > failure->nth && !failure->persists))
            continue;
        sim.counts.injected_failures++;
        snprintf(sim.counts.failed_call, sizeof sim.counts.failed_call, "%.*s", (int)length, name);
        if (is_sticky(failure->code) && !sim.counts.fault) {
            sim.counts.fault = (uint64_t)failure->code;
            sim_wake();
        }
        return failure->code ? failure->code : usual_failure(name);
    }
    return SIM_OK;
}

static sim_code admit(const char *name, sim_call_needs needs) {
    sim.counts.calls++;
    uint64_t nth = ++*counter_of(name);
    check_driver_call(name);
    if (sim_self.worker)
        return sim_complain(SIM_NOT_PERMITTED, "a host function must make no driver call");
    SIM_TRY(injected_failure(name, nth));
    sim.is_started |= (sim_this_vendor.is_hip || sim_self.is_in_runtime) && needs != SIM_NEEDS_NOTHING;
    if (needs != SIM_NEEDS_NOTHING && !sim.is_started)
        return SIM_NOT_INITIALIZED;
    sim_schedule_stir();
    return needs == SIM_NEEDS_HEALTH ? (sim_code)sim.counts.fault : SIM_OK;
}

bool sim_call_begin(const char *name, sim_call_needs needs) {
    sim_self.refusal = SIM_NOT_INITIALIZED;
    if (sim_is_forked())
        return false;
    sim_lock();
    sim_self.call = name;
    sim_self.is_in_runtime = strncmp(name, "cuda", strlen("cuda")) == 0;
    sim_self.zero_is_per_thread = strstr(name, "_pt") != NULL;
    sim_self.refusal = admit(name, needs);
    if (sim_self.refusal != SIM_OK)
        sim_unlock();
    return sim_self.refusal == SIM_OK;
}

sim_code sim_call_end(sim_code code) {
    sim_schedule_run_soon();
    sim_unlock();
    return code;
}

sim_code sim_call_unmodelled(void) {
    return sim_complain(SIM_NOT_SUPPORTED, "the simulator does not model this call");
}
