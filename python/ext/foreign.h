/* Reads another library's array, through whichever protocol it offers. */
#ifndef TPY_FOREIGN_H
#define TPY_FOREIGN_H

#include "operand.h"

/* As tpy_operand_read(). The memory is described and held, but not yet wrapped. */
bool tpy_foreign_read(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out);

bool tpy_foreign_read_dlpack(PyObject *object, const char *name, tow_stream *stream, tpy_operand *out);

#endif
