/* The entry point that the driver calls when CUDA_INJECTION64_PATH names this library, and the one callback
 * through which the Sanitizer library then tells of everything. */
#include "check/driver/calls/call.h"
#include "check/driver/modules.h"
#include "check/driver/patching.h"
#include "check/driver/recorder.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const call_rule *rules[FIRST_UNKNOWN_CALL];
static Sanitizer_SubscriberHandle subscriber;
static bool is_forked;

static _Thread_local bool is_in_feed; /* the feed's own driver calls are no part of the program */
static _Thread_local int depth;
static _Thread_local driver_call current;

static void enter_call(Sanitizer_CallbackId id, const Sanitizer_CallbackData *data) {
    check_driver_call(data->functionName);
    const call_rule *rule = id < FIRST_UNKNOWN_CALL ? rules[id] : NULL;
    call_count_if_unknown(id, data->functionName);
    if (depth++ || !rule)
        return;
    if (!(rule->flags & RULE_ONLY_WAITS))
        patching_begin_call();
    current = (driver_call){.rule = rule,
                            .name = data->functionName,
                            .parameters = (void *)data->functionParams,
                            .context = context_find(data->context)};
    CUstream stream = NULL;
    if (!(rule->flags & RULE_PLAIN))
        memcpy((void *)&stream, (char *)current.parameters + rule->stream_offset, sizeof(CUstream));
    current.stream = call_resolve(&current, stream);
    if (rule->before)
        rule->before(&current);
    check_device_begin();
}

void call_may_signal(driver_call *call) {
    if (!call->may_signal)
        check_untold_begin();
    call->may_signal = true;
}

static void leave_call(const Sanitizer_CallbackData *data) {
    /* The call that loaded this library is left without having been entered. */
    if (!depth)
        return;
    depth--;
    if (depth || !current.rule)
        return;
    check_device_end();
    current.result = *(const CUresult *)data->functionReturnValue;
    recorder_collect();
    modules_tell_variables(current.context);
    if (current.rule->after &&
        (current.result == CUDA_SUCCESS || (current.rule->flags & RULE_EVEN_IF_FAILED)))
        current.rule->after(&current);
    if (current.may_signal)
        check_untold_end();
    if (!(current.rule->flags & RULE_ONLY_WAITS))
        patching_end_call();
    current.rule = NULL;
}

static void on_resource(Sanitizer_CallbackId id, const void *data) {
    const Sanitizer_ResourceContextData *context = data;
    switch (id) {
    case SANITIZER_CBID_RESOURCE_CONTEXT_CREATION_STARTING:
        context_created(context->context, context->device);
        break;
    case SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
        recorder_close(context_find(context->context));
        context_destroyed(context->context);
        break;
    case SANITIZER_CBID_RESOURCE_STREAM_DESTROY_STARTING:
        stream_forget(((const Sanitizer_ResourceStreamData *)data)->stream);
        break;
    case SANITIZER_CBID_RESOURCE_MODULE_LOADED:
        module_loaded(data);
        break;
    case SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
        module_unloading(data);
        break;
    default:
        memory_on_resource(id, data);
    }
}

static void on_callback(void *unused, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id,
                        const void *data) {
    (void)unused;
    if (is_in_feed || is_forked)
        return;
    is_in_feed = true;
    driver_call *call = current.rule ? &current : NULL;
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) {
        if (((const Sanitizer_CallbackData *)data)->callbackSite == SANITIZER_API_ENTER)
            enter_call(id, data);
        else
            leave_call(data);
    } else if (domain == SANITIZER_CB_DOMAIN_RUNTIME_API) {
        const Sanitizer_CallbackData *runtime_call = data;
        if (runtime_call->callbackSite == SANITIZER_API_ENTER)
            check_driver_call(runtime_call->functionName);
    } else if (domain == SANITIZER_CB_DOMAIN_RESOURCE) {
        on_resource(id, data);
    } else if (domain == SANITIZER_CB_DOMAIN_LAUNCH && id == SANITIZER_CBID_LAUNCH_BEGIN) {
        launch_on_kernel(call, data);
    } else if (domain == SANITIZER_CB_DOMAIN_GRAPHS && id == SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN) {
        graph_on_node(call, data);
    }
    is_in_feed = false;
}

static void enable_all_calls(void) {
    REQUIRE(sanitizerEnableDomain, 1, subscriber, SANITIZER_CB_DOMAIN_DRIVER_API);
    REQUIRE(sanitizerEnableDomain, 1, subscriber, SANITIZER_CB_DOMAIN_RUNTIME_API);
}

void call_watch_all(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, enable_all_calls);
}

static void stop_in_child(void) {
    is_forked = true;
}

static void finish(void) {
    if (!is_forked)
        recorder_await_all();
}

__attribute__((visibility("default"))) int InitializeInjection(void);

/* Always succeeds, so that the program runs even if it cannot be checked. */
int InitializeInjection(void) {
    static const call_rule *const tables[] = {copy_rules,    graph_rules,     host_function_rules,
                                              launch_rules,  memory_rules,    order_rules,
                                              outline_rules, unmodelled_rules};
    if (!check_start("driver") || !symbols_load())
        return 1;
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        for (const call_rule *rule = tables[i]; rule->id; rule++)
            rules[rule->id] = rule;
    if (!REQUIRE(sanitizerSubscribe, &subscriber, on_callback, NULL))
        return 1;
    REQUIRE(sanitizerEnableDomain, 1, subscriber, SANITIZER_CB_DOMAIN_RESOURCE);
    REQUIRE(sanitizerEnableDomain, 1, subscriber, SANITIZER_CB_DOMAIN_GRAPHS);
    REQUIRE(sanitizerEnableCallback, 1, subscriber, SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN);
    /* A library refuses the calls that it does not know. Those that only the library knows are counted. */
    for (Sanitizer_CallbackId id = 0; id < 2 * FIRST_UNKNOWN_CALL; id++)
        if ((id >= FIRST_UNKNOWN_CALL || rules[id]) &&
            nvidia.sanitizerEnableCallback(1, subscriber, SANITIZER_CB_DOMAIN_DRIVER_API, id) !=
                SANITIZER_SUCCESS &&
            id >= FIRST_UNKNOWN_CALL)
            break;
    check_watch_host(false);
    if (patching_may_change())
        check_allow_prediction();
    check_driver_call("cuInit");
    pthread_atfork(NULL, NULL, stop_in_child);
    atexit(finish);
    return 1;
}
