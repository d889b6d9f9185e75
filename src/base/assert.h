/* Checks of the library's own invariants, never of a caller's input. They are compiled in unless NDEBUG is
 * defined, so debug and sanitizer builds have them and a release never aborts. */
#ifndef TOW_BASE_ASSERT_H
#define TOW_BASE_ASSERT_H

#ifdef NDEBUG
#define TOW__DEBUG 0
#else
#define TOW__DEBUG 1
#endif

/* Prints the condition and its place, and aborts. */
_Noreturn void tow__assertion_fail(const char *condition, const char *file, int line) __attribute__((cold));

/* Checks in every build. It is for the bodies of validators, which a release never calls but a test can. */
#define TOW__VERIFY(condition) ((condition) ? (void)0 : tow__assertion_fail(#condition, __FILE__, __LINE__))

#define TOW__ASSERT(condition) (TOW__DEBUG ? TOW__VERIFY(condition) : (void)0)

/* Calls a validator, which checks a whole structure. */
#define TOW__VALIDATE(call) (TOW__DEBUG ? (call) : (void)0)

#endif
