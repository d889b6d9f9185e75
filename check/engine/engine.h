/* The engine's one lock. Every function of check/events.h does its work under it. */
#ifndef CHECK_ENGINE_ENGINE_H
#define CHECK_ENGINE_ENGINE_H

#include <stdbool.h>

/* Locks, and catches up with deferred launches. False, with nothing locked, if the engine is off. */
bool engine_enter(void);

/* Judges whatever has become ready, and unlocks. */
void engine_leave(void);

/* These only lock and unlock, for work that neither reads nor changes the order of operations. */
bool engine_lock(void);
void engine_unlock(void);

bool engine_is_on(void);
bool engine_is_held_here(void);

#endif
