/* The fat binaries that device/generate makes. */
#ifndef CHECK_DRIVER_EMBED_H
#define CHECK_DRIVER_EMBED_H

extern const char embedded_patches[], embedded_reduce[];

#endif
