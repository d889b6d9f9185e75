/* Finds the launches that need not be recorded, because an earlier one stands for them.
 *
 * A stretch is a run of work on one stream during which nothing else is issued, and nobody records or waits.
 * Whatever comes after one launch of a stretch therefore comes after all of them, so two launches that touch
 * the same bytes have the same races. That they do is judged from their arguments, and from what earlier
 * launches with those arguments touched. Call with the engine locked. */
#ifndef CHECK_ENGINE_REPEATS_H
#define CHECK_ENGINE_REPEATS_H

#include "check/engine/operation.h"

void repeats_forbid(void);
void repeats_end_stretch(void);

/* For every operation, once it has its place. */
void repeats_place(operation *op);

/* For a launch that was compared, once all its spans have come. */
void repeats_learn(const operation *op, bool whole);

#endif
