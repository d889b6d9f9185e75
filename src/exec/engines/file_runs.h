/* Moves the runs of a layout between a file and memory, on the calling thread. */
#ifndef TOW_EXEC_ENGINES_FILE_RUNS_H
#define TOW_EXEC_ENGINES_FILE_RUNS_H

#include "base/file.h"
#include "layout/launch/launch.h"

typedef enum tow__file_room {
    TOW__ROOM_READ,    /* a box as it was read */
    TOW__ROOM_WRITTEN, /* a box as it will be written */
    TOW__ROOM_SPAN,    /* short runs, with the gaps between them */
    TOW__ROOM_BOUNCE,
    TOW__ROOMS
} tow__file_room;

/* One thread's memory. Start it as all zero. */
typedef struct tow__file_workspace {
    void *rooms[TOW__ROOMS];
    tow__index_fault fault;
} tow__file_workspace;

/* Gives TOW__FILE_BOUNCE_BYTES, which are allocated at their first use. */
tow_status tow__file_workspace_take(tow__file_workspace *workspace, tow__file_room room, void **out_memory);
void tow__file_workspace_free(tow__file_workspace *workspace);

/* These describe the end that is in memory. */
enum {
    TOW__RUNS_DEMOTE = 1, /* It is a slot that a device touches next. */
    TOW__RUNS_PINNED = 2,
};

/* The file is the layout's destination if it `writes`, and otherwise its source. */
tow_status tow__file_move_runs(tow__file *file, bool writes, uint32_t flags,
                               const tow__indexed_layout *layout, tow__file_workspace *workspace);

#endif
