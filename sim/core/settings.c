#include "sim/core/settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sim_settings sim_settings_default(void) {
    sim_settings settings = {
        .devices = 2,
        .peer_limit = 8,
        .capability = 90,
        .has_pools = true,
        .hip_version = 701,
        .hip_architecture = "gfx90a",
        .memory = UINT64_C(8) << 30,
        .max_pitch = INT32_MAX,
        .patience_seconds = 30,
    };
    memset(settings.peers, 0xff, sizeof settings.peers);
    return settings;
}

size_t sim_plain_name_length(const char *name) {
    return strcspn(name, "_:");
}

/* Reads a number at *text, and moves past it. */
static bool take_number(const char **text, uint64_t least, uint64_t most, uint64_t *out_value) {
    char *end;
    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *out_value = strtoull(*text, &end, 10);
    *text = end;
    return errno == 0 && *out_value >= least && *out_value <= most;
}

static bool take(const char **text, char wanted) {
    bool is_there = **text == wanted;
    *text += is_there;
    return is_there;
}

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *out_value) {
    return take_number(&text, least, most, out_value) && !*text;
}

static bool read_count(const char *text, uint64_t least, int *out_count) {
    uint64_t value = 0;
    bool is_right = read_number(text, least, SIM_MAX_DEVICES, &value);
    *out_count = (int)value;
    return is_right;
}

static bool read_devices(sim_settings *settings, const char *text) {
    return read_count(text, 1, &settings->devices);
}

static bool read_peer_limit(sim_settings *settings, const char *text) {
    return read_count(text, 0, &settings->peer_limit);
}

static bool read_peers(sim_settings *settings, const char *text) {
    bool is_all = strcmp(text, "all") == 0;
    memset(settings->peers, is_all ? 0xff : 0, sizeof settings->peers);
    if (is_all || strcmp(text, "none") == 0)
        return true;
    do {
        uint64_t from, to;
        if (!take_number(&text, 0, SIM_MAX_DEVICES - 1, &from))
            return false;
        bool is_mutual = take(&text, '-');
        if ((!is_mutual && !take(&text, '>')) || !take_number(&text, 0, SIM_MAX_DEVICES - 1, &to) ||
            from == to)
            return false;
        settings->peers[from] |= 1U << to;
        settings->peers[to] |= (uint32_t)is_mutual << from;
    } while (take(&text, ','));
    return !*text;
}

static bool read_pools(sim_settings *settings, const char *text) {
    settings->has_pools = strcmp(text, "on") == 0;
    return settings->has_pools || strcmp(text, "off") == 0;
}

static bool read_own_kernels(sim_settings *settings, const char *text) {
    settings->interprets_own_kernels = strcmp(text, "ptx") == 0;
    return settings->interprets_own_kernels || strcmp(text, "host") == 0;
}

static bool read_lie(sim_settings *settings, const char *text) {
    settings->lie = strcmp(text, "peer-writes") == 0  ? SIM_LIES_PEER_WRITES
                    : strcmp(text, "stale-read") == 0 ? SIM_LIES_STALE_READ
                                                      : SIM_HONEST;
    return settings->lie != SIM_HONEST || strcmp(text, "none") == 0;
}

static bool read_capability(sim_settings *settings, const char *text) {
    uint64_t major, minor;
    if (!take_number(&text, 7, 9, &major) || !take(&text, '.') || !read_number(text, 0, 9, &minor))
        return false;
    settings->capability = (int)(major * 10 + minor);
    return settings->capability <= 90;
}

static bool read_hip_version(sim_settings *settings, const char *text) {
    uint64_t major, minor;
    if (!take_number(&text, 4, 7, &major) || !take(&text, '.') || !read_number(text, 0, 99, &minor))
        return false;
    settings->hip_version = (int)(major * 100 + minor);
    return true;
}

static bool read_hip_architecture(sim_settings *settings, const char *text) {
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789");
    snprintf(settings->hip_architecture, sizeof settings->hip_architecture, "%s", text);
    return length > 0 && length < sizeof settings->hip_architecture && !text[length];
}

static bool read_seed(sim_settings *settings, const char *text) {
    return read_number(text, 0, UINT64_MAX, &settings->seed);
}

static bool read_memory(sim_settings *settings, const char *text) {
    static const char units[] = "KMG";
    uint64_t value;
    if (!take_number(&text, 1, UINT64_MAX, &value))
        return false;
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    text += unit != NULL;
    settings->memory = value << shift;
    return value <= (UINT64_C(1) << 40) >> shift && (!*text || !strcmp(text, "B") || !strcmp(text, "iB"));
}

static bool read_max_pitch(sim_settings *settings, const char *text) {
    return read_number(text, 1, INT32_MAX, &settings->max_pitch);
}

static bool read_patience(sim_settings *settings, const char *text) {
    return read_number(text, 1, 86400, &settings->patience_seconds);
}

static bool read_failure(sim_settings *settings, const char *text) {
    sim_failure failure = {0};
    size_t length = sim_plain_name_length(text);
    uint64_t code = 0;
    if (settings->failure_count == SIM_MAX_FAILURES || length == 0 || length >= sizeof failure.call)
        return false;
    memcpy(failure.call, text, length);
    text += strcspn(text, ": ");
    if (!take(&text, ':') || !take_number(&text, 1, UINT64_MAX, &failure.nth))
        return false;
    failure.persists = take(&text, '+');
    if (take(&text, ':') && !take_number(&text, 1, 999, &code))
        return false;
    failure.code = (int)code;
    settings->failures[settings->failure_count++] = failure;
    return !*text;
}

static const struct {
    const char *name;
    bool (*read)(sim_settings *settings, const char *text);
    const char *form;
} readers[] = {
    {"devices", read_devices, "a number from 1 to 16"},
    {"peers", read_peers, "all, none, or pairs of two devices such as 0-1,2>3"},
    {"peer-limit", read_peer_limit, "a number from 0 to 16"},
    {"capability", read_capability, "a compute capability from 7.0 to 9.0"},
    {"pools", read_pools, "on or off"},
    {"own-kernels", read_own_kernels, "host or ptx"},
    {"lie", read_lie, "none, peer-writes or stale-read"},
    {"hip-version", read_hip_version, "a version from 4.0 to 7.99"},
    {"hip-arch", read_hip_architecture, "a name such as gfx942"},
    {"seed", read_seed, "a whole number"},
    {"memory", read_memory, "a size such as 64M, up to 1024G"},
    {"max-pitch", read_max_pitch, "a number of bytes, below 2^31"},
    {"patience", read_patience, "a number of seconds, from 1 to 86400"},
    {"fail", read_failure, "CALL:N, CALL:N+ or CALL:N:CODE with N from 1, at most 8 times"},
};

bool sim_settings_has(const char *name) {
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        if (strcmp(name, readers[i].name) == 0)
            return true;
    return false;
}

bool sim_settings_set(sim_settings *settings, const char *name, const char *value,
                      char problem[SIM_PROBLEM_BYTES]) {
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++) {
        if (strcmp(name, readers[i].name) != 0)
            continue;
        if (readers[i].read(settings, value))
            return true;
        snprintf(problem, SIM_PROBLEM_BYTES, "%s is \"%.80s\", but must be %s", name, value, readers[i].form);
        return false;
    }
    snprintf(problem, SIM_PROBLEM_BYTES, "there is no setting \"%.80s\"", name);
    return false;
}

bool sim_settings_read(sim_settings *settings, const char *text, char problem[SIM_PROBLEM_BYTES]) {
    char *words = strdup(text), *rest = NULL;
    bool is_right = words != NULL;
    snprintf(problem, SIM_PROBLEM_BYTES, "out of memory");
    for (char *word = words ? strtok_r(words, " \t\n", &rest) : NULL; word && is_right;
         word = strtok_r(NULL, " \t\n", &rest)) {
        char *value = word + strcspn(word, "=");
        if (*value)
            *value++ = '\0';
        is_right = sim_settings_set(settings, word, value, problem);
    }
    free(words);
    return is_right;
}
