/* Reads the arguments with which a copy converts: casting, scale, bias and saturate. */
#ifndef TPY_CONVERSION_H
#define TPY_CONVERSION_H

#include "dispatch.h"

/* The parameters, which each call takes one after the other in this order. */
#define TPY_CONVERSION_PARAMETERS "casting", "scale", "bias", "saturate"

enum {
    TPY_COEFFICIENTS = 2
};

typedef struct tpy_conversion {
    tow_coefficient scale;
    tow_coefficient bias;
} tpy_conversion;

/* Sets the job's options from the four `values`, each null if it is absent. Appends an operand for each
 * coefficient that is an array, so the job needs room for TPY_COEFFICIENTS more. */
bool tpy_conversion_read(PyObject *const *values, tpy_job *job, tpy_conversion *out_conversion);

/* Gives the two views their types, unless the copy moves their bytes as they are. */
bool tpy_conversion_apply(const tow_copy_options *options, tpy_operand *dst, tpy_operand *src);

#endif
