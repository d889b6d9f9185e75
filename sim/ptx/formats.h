/* The floating-point formats that C lacks. A double holds each of their values exactly. */
#ifndef SIM_PTX_FORMATS_H
#define SIM_PTX_FORMATS_H

#include "sim/ptx/instruction.h"

/* `type` is a narrow type, or a packed one, of which these take one half. */
double ptx_format_widen(ptx_type type, uint64_t bits);

/* Rounds as `flags` say, which may also ask for .satfinite and .ftz. */
uint64_t ptx_format_narrow(ptx_type type, double value, uint32_t flags);

double ptx_format_least_normal(ptx_type type);

/* The NaN of one type that has the sign and the upper payload of a NaN of another. */
uint64_t ptx_format_carry_nan(ptx_type to, ptx_type from, uint64_t bits, bool quiets);

#endif
