#include "cli/check/sanitizer.h"

#include "check/log_format.h"
#include "cli/check/texts.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OLDEST_DRIVER = 12030
};

/* Where NVIDIA's wheels put the library, below a folder of packages. CUDA 13's moved it within that series.
 */
static const char in_cuda_12_wheel[] = "nvidia/cuda_sanitizer_api/lib";
static const char in_later_wheel[] = "nvidia/cu[0-9]*/{lib,compute-sanitizer}";

static const char packages[] = "{lib,lib64,local/lib}/python3*/{site,dist}-packages";
static const char in_toolkit[] =
    "{compute-sanitizer,lib/nvidia-cuda-toolkit/compute-sanitizer,lib/*/compute-sanitizer}";

static const char *escaped(const char *path) {
    char *pattern = text_of("%s%s", path, path), *to = pattern;
    for (; *path; *to++ = *path++)
        if (strchr("*?[]{},\\", *path))
            *to++ = '\\';
    *to = 0;
    return pattern;
}

/* Of several, the last by name is the newest. */
static char *find_below(const char *folder, const char *pattern) {
    if (!folder || !*folder)
        return NULL;
    glob_t found = {0};
    char *path = NULL;
    if (glob(text_of("%s/%s/libsanitizer-public.so", escaped(folder), pattern), GLOB_BRACE, NULL, &found) ==
        0)
        path = realpath(found.gl_pathv[found.gl_pathc - 1], NULL);
    globfree(&found);
    return path;
}

static const char *locate(const char *program) {
    if (strchr(program, '/'))
        return program;
    const char *variable = getenv("PATH");
    for (char *folders = text_of("%s", variable ? variable : ""); folders;) {
        const char *path = text_of("%s/%s", strsep(&folders, ":"), program);
        if (access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

/* PREFIX, of PREFIX/bin/program. A virtual environment's Python is a link, which must not be followed. */
static const char *prefix_of(const char *path) {
    return path ? text_of("%.*s..", (int)(text_base_name(path) - path), path) : NULL;
}

static const char *followed(const char *path) {
    return path ? texts_adopt(realpath(path, NULL)) : NULL;
}

static char *find_wheel(const char *program, const char *in_wheel) {
    const char *self = prefix_of(followed("/proc/self/exe")), *home = getenv("HOME");
    const char *prefixes[] = {prefix_of(locate(program)),
                              getenv("VIRTUAL_ENV"),
                              getenv("CONDA_PREFIX"),
                              prefix_of(locate("python3")),
                              home ? text_of("%s/.local", home) : NULL,
                              self};
    char *path = NULL;
    for (size_t i = 0; !path && i < sizeof prefixes / sizeof *prefixes; i++)
        path = find_below(prefixes[i], text_of("%s/%s", packages, in_wheel));
    /* In a wheel, this command lies a folder or two inside its package. */
    path = path ? path : find_below(self, text_of("{..,../..}/%s", in_wheel));
    const char *variable = getenv("PYTHONPATH");
    for (char *folders = variable ? text_of("%s", variable) : NULL; !path && folders;)
        path = find_below(strsep(&folders, ":"), in_wheel);
    return path;
}

static char *find_in_toolkit(void) {
    char *path = NULL;
    const char *toolkits[] = {getenv("CUDA_HOME"),
                              getenv("CUDA_PATH"),
                              getenv("CONDA_PREFIX"),
                              prefix_of(followed(locate("compute-sanitizer"))),
                              prefix_of(followed(locate("nvcc"))),
                              "/usr/local/cuda",
                              "/opt/cuda"};
    for (size_t i = 0; !path && i < sizeof toolkits / sizeof *toolkits; i++)
        path = find_below(toolkits[i], in_toolkit);
    return path ? path : find_below("/usr/local", "cuda-*/compute-sanitizer");
}

/* As 1000 * major + 10 * minor, or 0 with no driver. Asking does not start the driver. */
static int driver_version(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_version)(int *) = NULL, version = 0;
    if (driver)
        *(void **)&get_version = dlsym(driver, "cuDriverGetVersion");
    return get_version && get_version(&version) == 0 ? version : 0;
}

bool sanitizer_offer(const char *program) {
    int version = driver_version();
    if (version && version < OLDEST_DRIVER) {
        fprintf(stderr, "towpath check: the driver is for CUDA %d.%d, and the checker needs 12.3 or later\n",
                version / 1000, version % 1000 / 10);
        return false;
    }
    /* A library of CUDA 13 cannot attach to a driver of CUDA 12. */
    bool is_cuda_12 = version / 1000 == 12;
    const char *chosen = getenv(SANITIZER_LIBRARY_VARIABLE);
    bool is_chosen = chosen && *chosen;
    char *path = is_chosen ? realpath(chosen, NULL)
                           : find_wheel(program, is_cuda_12 ? in_cuda_12_wheel : in_later_wheel);
    if (is_chosen && !path) {
        fprintf(stderr, "towpath check: " SANITIZER_LIBRARY_VARIABLE " is %s: %s\n", chosen, strerror(errno));
        return false;
    }
    path = path ? path : find_in_toolkit();
    path = path ? path : find_wheel(program, in_cuda_12_wheel);
    if (path)
        setenv(SANITIZER_LIBRARY_VARIABLE, path, 1);
    else
        fprintf(
            stderr,
            "towpath check: NVIDIA's Sanitizer library%s, libsanitizer-public.so, was not found. To get it:\n"
            "  pip install nvidia-cuda-sanitizer-api%s, or install the CUDA toolkit.\n"
            "  If it is somewhere unusual, set " SANITIZER_LIBRARY_VARIABLE " to its path.\n",
            is_cuda_12 ? " for this driver's CUDA 12" : "", is_cuda_12 ? "-cu12" : "");
    free(path);
    return true;
}
