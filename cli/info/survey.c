#include "cli/info/survey.h"

#include "cli/rig/driver.h"
#include "cli/support/installed.h"

#include <stdio.h>
#include <stdlib.h>

static survey_part find_file(const char *name, const char *purpose, const char *file,
                             const char *why_missing) {
    char *path = cli_installed_path(file);
    return (survey_part){name, purpose, path ? NULL : why_missing, path, NULL};
}

static void find_parts(survey *facts, const tow_backend_info *hip) {
    static const char not_installed[] =
        "it is built with the command, but is not in the towpath/ folder beside libtowpath";
    survey_part *part = facts->parts;
    *part++ = find_file("sim-cuda", "simulated NVIDIA GPUs", "sim/libcuda.so.1", not_installed);
    *part++ = find_file("sim-hip", "simulated AMD GPUs", "sim-hip/libamdhip64.so.7", not_installed);
    *part++ = find_file(
        "check-cuda", "the race checker on NVIDIA's driver", "check/libtowpath-check.so",
        "building it needs TOWPATH_CHECK_DRIVER=ON and the headers of CUDA 13, from a toolkit or from "
        "pip install nvidia-cuda-runtime nvidia-cuda-sanitizer-api");
    *part = (survey_part){.name = "kernels-hip", .purpose = "code objects for AMD GPUs"};
    if (*hip->kernel_targets)
        part->targets = hip->kernel_targets;
    else
        part->why_missing = "building them needs clang-19 and lld-19, and TOWPATH_AMD_KERNELS=ON";
}

static bool query_devices(survey *facts) {
    tow_pool_info pinned = {.size = sizeof pinned};
    facts->runtime.size = sizeof facts->runtime;
    if (!succeeded(tow_runtime_query(NULL, &facts->runtime), &facts->why) ||
        !succeeded(tow_pool_query(NULL, TOW_MEMORY_PINNED, 0, &pinned), &facts->why))
        return false;
    facts->pinned_limit = pinned.limit_bytes;
    const int32_t *ordinals = facts->runtime.devices;
    for (uint32_t device = 0; device < facts->runtime.device_count; device++) {
        facts->devices[device].size = sizeof *facts->devices;
        if (!succeeded(tow_device_query(NULL, ordinals[device], &facts->devices[device]), &facts->why))
            return false;
        for (uint32_t owner = 0; owner < facts->runtime.device_count; owner++) {
            tow_peer_info *peer = &facts->peers[device][owner];
            peer->size = sizeof *peer;
            if (!succeeded(tow_peer_query(NULL, ordinals[device], ordinals[owner], peer), &facts->why))
                return false;
        }
    }
    return true;
}

survey *survey_take(void) {
    static const tow_backend backends[SURVEY_BACKENDS] = {TOW_BACKEND_CUDA, TOW_BACKEND_HIP, TOW_BACKEND_CPU};
    survey *facts = calloc(1, sizeof *facts);
    if (!facts)
        return NULL;
    facts->opened = query_devices(facts);
    for (int index = 0; index < SURVEY_BACKENDS; index++) {
        tow_backend_info *info = &facts->backends[index];
        info->size = sizeof *info;
        tow_status status = tow_backend_query(backends[index], info);
        if (status != TOW_OK) {
            info->status = status;
            snprintf(info->reason, sizeof info->reason, "%s", tow_error_message());
        }
        if (backends[index] == TOW_BACKEND_HIP)
            find_parts(facts, info);
        if (facts->opened && facts->runtime.backend == backends[index]) {
            facts->backend_name = info->name;
            facts->simulated = driver_is_simulated(backends[index]);
        }
    }
    tow_close(NULL);
    return facts;
}

void survey_free(survey *facts) {
    for (int index = 0; index < SURVEY_PARTS; index++)
        free(facts->parts[index].path);
    free(facts);
}

const char *survey_backend_state(const tow_backend_info *backend) {
    if (backend->status == TOW_OK)
        return "available";
    if (backend->status == TOW_ERROR_UNSUPPORTED)
        return "unsupported";
    return backend->status == TOW_ERROR_UNAVAILABLE ? "unavailable" : "broken";
}

const char *survey_peer_state(const tow_peer_info *peer) {
    static const char *const names[] = {
        [TOW_PEER_SELF] = "self",
        [TOW_PEER_DIRECT] = "direct",
        [TOW_PEER_NOT_CONNECTED] = "not_connected",
        [TOW_PEER_DISABLED] = "disabled",
        [TOW_PEER_FAILED] = "failed",
        [TOW_PEER_NOT_ENROLLED] = "not_enrolled",
    };
    return peer->state >= TOW_PEER_SELF && peer->state <= TOW_PEER_NOT_ENROLLED ? names[peer->state]
                                                                                : "unknown";
}
