/* The steps of a conversion, which the build compiles for AVX2 and fused multiply-add. */
#include "host/steps/steps.h"

#if defined(__x86_64__)
#define STEPS tow__steps_avx2
#include "host/steps/table.h"
#endif
