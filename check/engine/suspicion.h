/* A finding that rests on a prediction is only a suspicion. The program is then recorded for a while, and if
 * the same two places meet again, that error takes the suspicion's place. Call with the engine locked. */
#ifndef CHECK_ENGINE_SUSPICION_H
#define CHECK_ENGINE_SUSPICION_H

#include "check/engine/log.h"

/* Writes a finding, as a suspicion if either side was predicted, or if `is_in_doubt` for another launch
 * was. */
void suspicion_report(finding found, bool is_in_doubt);

#endif
