#include "sim/core/user_object.h"

#include "sim/core/graph.h"

typedef struct user_object {
    unsigned references;
    void (*destroy)(void *context);
    void *context;
} user_object;

sim_code sim_user_object_create(void **out_handle, void *context, void (*destroy)(void *context),
                                unsigned references) {
    SIM_NEED(out_handle && destroy);
    if (references == 0)
        return sim_complain(SIM_INVALID_VALUE, "an object needs a reference");
    user_object *object = heap_zeroed(sizeof *object);
    *object = (user_object){references, destroy, context};
    *out_handle = sim_handle_open(SIM_USER_OBJECT, object);
    return SIM_OK;
}

sim_code sim_user_object_retain(const void *handle, unsigned count) {
    SIM_FIND(user_object, object, SIM_USER_OBJECT, handle);
    object->references += count;
    return SIM_OK;
}

sim_code sim_user_object_release(const void *handle, unsigned count) {
    SIM_FIND(user_object, object, SIM_USER_OBJECT, handle);
    if (count > object->references)
        return sim_complain(SIM_INVALID_VALUE, "the object has only %u references", object->references);
    object->references -= count;
    if (object->references)
        return SIM_OK;
    sim_handle_close(SIM_USER_OBJECT, handle);
    sim_schedule_soon(&(sim_work){
        .kind = SIM_HOST_FUNCTION, .name = "a destructor", .function = {object->destroy, object->context}});
    free(object);
    return SIM_OK;
}

sim_code sim_graph_keep(const void *graph_handle, const void *object_handle, unsigned count, bool moves) {
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    SIM_TRY(sim_user_object_retain(object_handle, moves ? 0 : count));
    for (unsigned i = 0; i < count; i++)
        LIST_PUSH(graph->objects, object_handle);
    return SIM_OK;
}

sim_code sim_graph_let_go(const void *graph_handle, const void *object_handle, unsigned count) {
    SIM_FIND(sim_graph, graph, SIM_GRAPH, graph_handle);
    for (size_t i = graph->objects.count; i-- > 0 && count > 0;) {
        if (graph->objects.items[i] != object_handle)
            continue;
        graph->objects.items[i] = graph->objects.items[--graph->objects.count];
        count--;
        SIM_TRY(sim_user_object_release(object_handle, 1));
    }
    return count ? sim_complain(SIM_INVALID_VALUE, "the graph does not hold so many references") : SIM_OK;
}
