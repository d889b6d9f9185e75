/* The driver itself, for tests that play the part of a caller's own GPU code. Failures fail the test. */
#ifndef TOW_TESTS_NATIVE_H
#define TOW_TESTS_NATIVE_H

#include "sim/towpath_sim.h"
#include "towpath.h"

#include <stdbool.h>

/* What TOWPATH_BACKEND runs on. */
typedef enum native_platform {
    NATIVE_CPU,
    NATIVE_SIMULATOR,
    NATIVE_GPU,
} native_platform;

native_platform native_platform_in_use(void);

/* Null unless the platform is the simulator. */
const tow_sim *native_simulator(void);

/* Has later runtimes see device 0 as two, if the back end can do that. */
bool native_split_device(void);

/* None of the rest exists on the CPU. */

/* A function of the driver, by the name for the vendor in use. */
void *native_function(const char *cuda_name, const char *hip_name);
#define NATIVE_CALL(cuda_name, hip_name, parameters, ...) \
    ((int(*) parameters)native_function(cuda_name, hip_name))(__VA_ARGS__)
#define NATIVE_CHECK(cuda_name, hip_name, parameters, ...) \
    native_check(cuda_name, NATIVE_CALL(cuda_name, hip_name, parameters, __VA_ARGS__))
void native_check(const char *name, int code);

/* Makes the stream's context current, until the leave. For a default stream, that is the primary context. */
void native_enter(const tow_stream *stream);
void native_leave(const tow_stream *stream);

/* A non-blocking stream in the context of `beside`. */
void *native_stream_create(const tow_stream *beside);
void native_stream_destroy(void *native);

/* A capture in global mode, the strictest. Its end gives an executable graph. */
void native_capture_begin(const tow_stream *stream);
void *native_capture_end(const tow_stream *stream);
void native_capture_discard(const tow_stream *stream); /* the only way while another is open */
void native_graph_launch(void *graph, const tow_stream *stream);
void native_graph_destroy(void *graph);

#endif
