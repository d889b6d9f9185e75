/* C++ names as people read them. Results last until texts_release(). */
#ifndef CLI_CHECK_NAMES_H
#define CLI_CHECK_NAMES_H

/* Returns `symbol` itself if it is null or not mangled, or if the machine has no C++ library. */
const char *name_demangle(const char *symbol);

/* Drops the return type and the arguments: "void a::b<int>(int)" becomes "a::b". */
const char *name_shorten(const char *name);

/* The same, but one of PyTorch's generic kernels is named by the operation in its arguments, such as
 * "FillFunctor". */
const char *name_by_purpose(const char *name);

#endif
