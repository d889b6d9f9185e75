/* towpath sim: runs a program with the simulator in place of the driver. */
#include "cli/check/session.h"
#include "cli/commands.h"
#include "cli/support/child.h"
#include "cli/support/installed.h"
#include "cli/support/usage.h"
#include "sim/core/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define COMMAND "sim"
#define LONGEST_SETTINGS 4096

typedef struct sim_request {
    char settings[LONGEST_SETTINGS]; /* all but the seed */
    sim_settings values;
    bool is_hip, is_checked, has_check_option;
    uint64_t seeds;
    check_options check;
    int command; /* where it begins in argv */
} sim_request;

static void print_help(void) {
    printf(
        "Usage: towpath sim [OPTIONS] -- COMMAND [ARGUMENTS]\n\n"
        "Runs a program on simulated GPUs, whose work runs late and in any legal order.\n\n"
        "Options:\n"
        "  --devices N       how many GPUs, from 1 to 16 (2)\n"
        "  --peers PAIRS     all (the default), none, or a list such as 0-1,2>3 (2 reaches 3, one way)\n"
        "  --seed S          picks the schedule (0)\n"
        "  --seeds COUNT     tries that many seeds, from S on, and stops at the first failure\n"
        "  --fail CALL:N     fails the Nth call of a CUDA or HIP function, or of any; N+ goes on failing,\n"
        "                    and a further :CODE picks the error\n"
        "  --vendor NAME     cuda (the default) or hip\n"
        "  --memory SIZE     of each GPU (8G)\n"
        "  --capability X.Y  the compute capability that the GPUs claim, which picks a program's PTX (9.0)\n"
        "  --pools on|off    whether the GPUs have memory pools (on)\n"
        "  --peer-limit N    how many peers a GPU can have (8)\n"
        "  --max-pitch N     of a pitched copy, in bytes\n"
        "  --own-kernels HOW Towpath's own run as compiled for the host (the default), or from their ptx\n"
        "  --lie KIND        plays a faulty driver: peer-writes or stale-read\n"
        "  --patience N      seconds before a wait that only another thread can end is a deadlock (30)\n"
        "  --hip-version V   what the HIP runtime says it is (7.1)\n"
        "  --hip-arch NAME   what its GPUs say they are (gfx90a)\n"
        "  --check           also looks for races, as towpath check does, with these options:\n%s\n"
        "Exit status: the command's own; 86 after a deadlock, or for what cannot be simulated;\n"
        "1 if --check found an error.\n",
        check_options_help);
}

static bool read_option(sim_request *request, const char *name, const char *value) {
    char problem[SIM_PROBLEM_BYTES];
    if (strcmp(name, "vendor") == 0) {
        request->is_hip = strcmp(value, "hip") == 0;
        return request->is_hip || strcmp(value, "cuda") == 0 ||
               usage_error(COMMAND, "--vendor is \"%s\", but must be cuda or hip", value);
    }
    if (strcmp(name, "seeds") == 0)
        return usage_read_number(COMMAND, "--seeds", value, UINT32_MAX, &request->seeds) &&
               (request->seeds > 0 || usage_error(COMMAND, "--seeds must be at least 1"));
    if (!sim_settings_set(&request->values, name, value, problem))
        return usage_error(COMMAND, "--%s", problem);
    size_t length = strlen(request->settings), room = sizeof request->settings - length;
    return strcmp(name, "seed") == 0 ||
           (size_t)snprintf(request->settings + length, room, "%s=%s ", name, value) < room ||
           usage_error(COMMAND, "the options are longer than %d bytes", LONGEST_SETTINGS);
}

/* Reads "--name value" or "--name=value" at argv[*index], and moves past it. */
static bool take_option(sim_request *request, int argc, char **argv, int *index) {
    char name[SIM_NAME_BYTES];
    const char *word = argv[(*index)++], *equals = strchr(word, '=');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 1, "="), word + 1);
    if (name[0] != '-' ||
        !(sim_settings_has(name + 1) || strcmp(name, "-vendor") == 0 || strcmp(name, "-seeds") == 0))
        return usage_error(COMMAND, "unknown option \"%s\"", word);
    if (!equals && (*index == argc || strcmp(argv[*index], "--") == 0))
        return usage_error(COMMAND, "%s needs a value", word);
    return read_option(request, name + 1, equals ? equals + 1 : argv[(*index)++]);
}

static bool are_peers_present(const sim_settings *values) {
    for (int from = 0; from < SIM_MAX_DEVICES && values->peers[0] != UINT32_MAX; from++)
        if (from < values->devices ? values->peers[from] >> values->devices : values->peers[from])
            return usage_error(COMMAND, "--peers names a device that is not there: --devices is %d",
                               values->devices);
    return true;
}

static bool read_request(sim_request *request, int argc, char **argv) {
    int index = 1;
    while (index < argc && argv[index][0] == '-' && strcmp(argv[index], "--") != 0) {
        int parsed = check_options_parse(&request->check, argc, argv, &index);
        request->has_check_option |= parsed > 0;
        if (parsed == 0 && strcmp(argv[index], "--check") == 0) {
            request->is_checked = true;
            index++;
        } else if (parsed < 0 || (parsed == 0 && !take_option(request, argc, argv, &index))) {
            return false;
        }
    }
    request->command = index + (index < argc && strcmp(argv[index], "--") == 0);
    if (request->has_check_option && !request->is_checked)
        return usage_error(COMMAND, "the checker's options, such as --json, need --check");
    if (request->command == argc)
        return usage_error(COMMAND, "name the command to run, as in \"towpath sim -- towpath info\"");
    return are_peers_present(&request->values);
}

static bool put_in_place(const sim_request *request) {
    const char *file = request->is_hip ? "sim-hip/libamdhip64.so.7" : "sim/libcuda.so.1";
    char *path = cli_installed_path(file);
    if (!path)
        return usage_error(COMMAND, "the simulator, towpath/%s, is not in the library folder", file);
    *strrchr(path, '/') = '\0';
    bool is_placed = cli_environment_prepend("LD_LIBRARY_PATH", path) ||
                     usage_error(COMMAND, "%s cannot be put on LD_LIBRARY_PATH", path);
    free(path);
    /* Otherwise Towpath would take a real GPU of the other vendor, or look for AMD's device files first. */
    setenv("TOWPATH_BACKEND", request->is_hip ? "hip" : "cuda", 0);
    return is_placed;
}

static cli_child_result run_once(const sim_request *request, char **command, uint64_t seed) {
    char settings[LONGEST_SETTINGS + 32];
    snprintf(settings, sizeof settings, "%sseed=%" PRIu64, request->settings, seed);
    setenv(SIM_SETTINGS_VARIABLE, settings, 1);
    check_session *session = request->is_checked ? check_session_begin(&request->check) : NULL;
    if (request->is_checked && !session)
        return (cli_child_result){.status = CLI_EXIT_USAGE};
    cli_child_result child = cli_child_run("towpath sim", command);
    if (session && child.started)
        child.status = check_session_end(session, child.status);
    else if (session)
        check_session_cancel(session);
    return child;
}

static bool is_option(const char *word, const char *name) {
    return strncmp(word, name, strlen(name)) == 0 && strchr("=", word[strlen(name)]);
}

static void print_replay(const sim_request *request, int argc, char **argv, uint64_t seed, int status) {
    fprintf(stderr,
            "towpath sim: seed %" PRIu64
            " failed with status %d. To replay it:\n  towpath sim --seed %" PRIu64,
            seed, status, seed);
    for (int i = 1; i < argc; i++) {
        if (i < request->command && (is_option(argv[i], "--seed") || is_option(argv[i], "--seeds"))) {
            i += !strchr(argv[i], '=');
            continue;
        }
        fputc(' ', stderr);
        cli_print_quoted(stderr, argv[i]);
    }
    fputc('\n', stderr);
}

int cli_sim(int argc, char **argv) {
    for (int i = 1; i < argc && argv[i][0] == '-' && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_help();
            return CLI_EXIT_OK;
        }
    }
    sim_request request = {.values = sim_settings_default(), .check.is_simulated = true};
    if (!read_request(&request, argc, argv) || !put_in_place(&request))
        return CLI_EXIT_USAGE;
    if (!request.seeds)
        return run_once(&request, argv + request.command, request.values.seed).status;
    for (uint64_t i = 0; i < request.seeds; i++) {
        cli_child_result child = run_once(&request, argv + request.command, request.values.seed + i);
        if (child.status != 0 && child.started && !child.interrupted)
            print_replay(&request, argc, argv, request.values.seed + i, child.status);
        if (child.status != 0 || child.interrupted)
            return child.status ? child.status : CLI_EXIT_FAILED;
    }
    fprintf(stderr, "towpath sim: all %" PRIu64 " seeds passed\n", request.seeds);
    return CLI_EXIT_OK;
}
