/* The CPU back end's contexts, streams and events, which follow CUDA's rules: the entries of the same names
 * in tow__driver. */
#ifndef TOWPATH_BACKEND_CPU_STREAMS_H
#define TOWPATH_BACKEND_CPU_STREAMS_H

#include "backend/cpu/code.h"

tow__code tow__cpu_open_context(tow__place *place);
tow__code tow__cpu_close_context(const tow__place *place);
tow__code tow__cpu_enter(const tow__place *place, tow__visit *visit);
tow__code tow__cpu_synchronize(void);

tow__code tow__cpu_create_stream(int32_t priority, void **out_stream);
tow__code tow__cpu_destroy_stream(void *stream);
tow__code tow__cpu_locate_stream(void *stream, int32_t *out_gpu, void **out_context);
tow__code tow__cpu_identify_stream(void *stream, uint64_t *out_id);
tow__code tow__cpu_query_stream(void *stream);
tow__code tow__cpu_synchronize_stream(void *stream);
tow__code tow__cpu_wait(void *stream, void *event);

tow__code tow__cpu_create_event(void **out_event);
tow__code tow__cpu_destroy_event(void *event);
tow__code tow__cpu_record(void *event, void *stream);
tow__code tow__cpu_query_event(void *event);
tow__code tow__cpu_synchronize_event(void *event);
tow__code tow__cpu_wait_for_event(void *event, int64_t nanoseconds);

/* The context of the device that the calling thread entered last. */
void *tow__cpu_current_context(void);

/* Queues `run`, which will be given a copy of the payload. */
tow__code tow__cpu_submit(void *stream, void (*run)(const void *payload), const void *payload, size_t bytes);

void tow__cpu_streams_reset_in_child(void);

#endif
