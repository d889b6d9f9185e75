#include "base/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One limit: the controller that sets it, and how to read it from a group's folder. */
typedef struct limit_kind {
    const char *controller;
    uint64_t (*read)(const char *folder, bool unified);
} limit_kind;

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The `field`th number on the file's first line; 0 if there is none, as for "max". */
static long long read_number(const char *folder, const char *name, int field) {
    char line[64];
    long long value = 0;
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    char *cursor = fgets(line, sizeof line, file);
    for (int i = 0; cursor && i <= field; i++)
        value = strtoll(cursor, &cursor, 10);
    fclose(file);
    return value;
}

static uint64_t read_cores(const char *folder, bool unified) {
    long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return UINT64_MAX;
    long long period =
        unified ? read_number(folder, "cpu.max", 1) : read_number(folder, "cpu.cfs_period_us", 0);
    return period <= 0 ? UINT64_MAX : (uint64_t)((quota - 1) / period + 1);
}

static uint64_t read_memory(const char *folder, bool unified) {
    long long bytes = read_number(folder, unified ? "memory.max" : "memory.limit_in_bytes", 0);
    return bytes <= 0 ? UINT64_MAX : (uint64_t)bytes;
}

static bool lists(char *names, const char *controller) {
    for (const char *name; (name = strsep(&names, ",\n"));) {
        if (strcmp(name, controller) == 0)
            return true;
    }
    return false;
}

/* Lines of /proc/self/cgroup are "id:controllers:path", with no controllers for v2. */
static bool find_group(const char *root, const limit_kind *kind, bool unified, char group[PATH_MAX]) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return false;
    char line[PATH_MAX];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        char *cursor = line;
        strsep(&cursor, ":");
        char *controllers = strsep(&cursor, ":");
        found = cursor && (unified ? controllers[0] == '\0' : lists(controllers, kind->controller));
        if (found)
            snprintf(group, PATH_MAX, "%s", strsep(&cursor, "\n"));
    }
    fclose(file);
    return found;
}

/* `shown` is the group that the mount point stands for: in a container, often the process's own. */
static uint64_t limit_under_mount(const char *root, const limit_kind *kind, const char *shown,
                                  const char *mount, bool unified) {
    char group[PATH_MAX];
    char folder[PATH_MAX];
    if (!find_group(root, kind, unified, group))
        return UINT64_MAX;
    size_t skipped = strcmp(shown, "/") == 0 ? 0 : strlen(shown);
    const char *below = strncmp(group, shown, skipped) == 0 ? group + skipped : "";
    if (snprintf(folder, sizeof folder, "%s%s%s", root, mount, below) >= (int)sizeof folder)
        return UINT64_MAX;
    char *top = folder + strlen(root) + strlen(mount);
    uint64_t least = UINT64_MAX;
    for (;;) {
        uint64_t limit = kind->read(folder, unified);
        least = limit < least ? limit : least;
        char *slash = strrchr(top, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

/* A line of mountinfo is "id parent device shown mount options... - type source controllers". */
static uint64_t limit_of_mount_line(const char *root, const limit_kind *kind, char *line) {
    char *tail = strstr(line, " - cgroup");
    if (!tail)
        return UINT64_MAX;
    bool unified = strncmp(tail, " - cgroup2 ", strlen(" - cgroup2 ")) == 0;
    if (!unified && !lists(strrchr(tail, ' ') + 1, kind->controller))
        return UINT64_MAX;
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    const char *shown = strsep(&line, " ");
    const char *mount = strsep(&line, " ");
    return mount ? limit_under_mount(root, kind, shown, mount, unified) : UINT64_MAX;
}

static uint64_t tightest_limit(const char *root, const limit_kind *kind) {
    uint64_t least = UINT64_MAX;
    FILE *file = open_in(root, "proc/self/mountinfo");
    if (!file)
        return least;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        uint64_t limit = limit_of_mount_line(root, kind, line);
        least = limit < least ? limit : least;
    }
    fclose(file);
    return least;
}

uint64_t tow__cgroup_cores(const char *root) {
    return tightest_limit(root, &(limit_kind){"cpu", read_cores});
}

uint64_t tow__cgroup_memory_bytes(const char *root) {
    return tightest_limit(root, &(limit_kind){"memory", read_memory});
}
