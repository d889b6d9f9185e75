/* Text for the report. What these functions return lasts until texts_release(). */
#ifndef CLI_CHECK_TEXTS_H
#define CLI_CHECK_TEXTS_H

#include <stdbool.h>
#include <stdint.h>

__attribute__((format(printf, 1, 2))) char *text_of(const char *format, ...);
void texts_release(void);

/* Makes a block from malloc() last as long. */
void *texts_adopt(void *block);

/* "1 error", "1,024 errors" */
const char *text_count(uint64_t count, const char *noun);
const char *text_number(uint64_t number);

/* At most `most` bytes, ending in "..." if some were cut, and with nothing that a terminal would act on. */
const char *text_printable(const char *text, int most);

/* These three take null, which is like no other text. */
bool text_is(const char *text, const char *other);
bool text_starts_with(const char *text, const char *prefix);
bool text_holds(const char *text, const char *part);

const char *text_base_name(const char *path);

/* The part of a path after the current folder, or the whole of one that lies elsewhere. */
const char *text_relative_path(const char *path);

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

#endif
