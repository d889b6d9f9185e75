/* Predicts the bytes of a launch that was not recorded, from recorded launches of the same kernel. Where
 * those disagree it predicts only what they share, so it errs towards too few bytes. Call with the engine
 * locked. */
#ifndef CHECK_ENGINE_PREDICTION_H
#define CHECK_ENGINE_PREDICTION_H

#include "check/engine/operation.h"

typedef enum novelty {
    KNOWN_LAUNCH,
    NEW_SHAPE,
    NEW_KERNEL
} novelty;

novelty prediction_novelty(const check_launch *launch);

/* For a launch that is being recorded: first as it is issued, and then as it is judged. */
void prediction_expect(operation *kernel, const check_launch *launch);
void prediction_learn(operation *kernel);

/* Whether the launch may reach memory that the host can touch. */
bool prediction_reaches_host(const check_launch *launch);

/* Gives a kernel its spans. */
void prediction_apply(operation *kernel, const check_launch *launch);

#endif
