/* The steps of a conversion, for every processor of the architecture. */
#define STEPS tow__steps_baseline
#include "host/steps/table.h"
