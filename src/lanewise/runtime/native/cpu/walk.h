/* How a CPU launch goes through its operands.

   Generated loops take adjacent elements only. So the index space is cut into blocks, boxes of
   `tile` elements along each axis, and a block into runs: its first `run_axes` axes, flattened,
   make one call of the loop. An operand that is not adjacent along a run has its part of the block
   copied through a buffer in the thread's workspace. */
#ifndef LANEWISE_WALK_H
#define LANEWISE_WALK_H

#include "../plan.h"

#include "staging.h"
#include "vector.h"

typedef enum {
    UNUSED,    /* an input that the loop never reads */
    DIRECT,    /* adjacent along a run: the loop works on the operand itself */
    BROADCAST, /* an input with one value for a whole run */
    STAGED,    /* copied through a buffer */
    REDUCED,    /* an output that the loop writes to a buffer, to be combined */
} Route;

typedef struct {
    Route route;
    int itemsize;  /* as the loop sees it */
    int part_size; /* half the item size if complex */
    bool swapped;
    bool is_position;
    int64_t *strides;  /* in bytes, along each axis */
    int64_t *steps;    /* the strides of what the loop works on: the operand's or its buffer's */
    int64_t lane_step; /* from one element of a run to the next */
    size_t buffer;     /* this and `padded` are places in the workspace */
    size_t padded;     /* one step of the loop, for what is left at the end of a run */
} Operand;

typedef struct Rows Rows;

typedef struct {
    /* Given. */
    int axis_count, operand_count, input_count;
    int position_count; /* they are the last inputs */
    int64_t *shape, size;
    Operand *operands;    /* on entry to `choose_walk`, each is UNUSED, REDUCED or else DIRECT */
    int64_t width;        /* elements per step of the loop, a power of two */
    double instructions;  /* per element */
    uint64_t reduced_axes; /* a bit for each */

    /* Chosen. */
    int run_axes;
    int64_t *tile, *grid; /* a whole block's extent, and the number of blocks, along each axis */
    int64_t kept_blocks, reduced_blocks; /* the grid's size over each kind of axis */
    bool tiled;                         /* blocks are shaped to suit a transposed operand */
    bool single_run;                    /* the whole launch is one run with nothing staged */
    double nanoseconds;                 /* a low estimate for the whole launch on one thread */
    size_t workspace_bytes;
    const Rows *rows; /* if the program has stages, which rows.h then chooses all this for */
} Walk;

/* A position is walked like an array of int64 at this address, but is never read: the address of
   an element tells its value. */
#define POSITION_ORIGIN ((char *)sizeof(int64_t))

static inline int64_t position_at(const char *address) {
    return (int64_t)((uintptr_t)address / sizeof(int64_t)) - 1;
}

/* Each operand has this many pointers at the start of the workspace. */
#define POINTERS_PER_OPERAND 3

void choose_walk(Walk *walk);

/* Settles the grid and the time, from the tile. */
void count_blocks(Walk *walk);

int64_t tile_volume(const Walk *walk);

/* Sets aside a buffer in a workspace that has `*total` bytes so far, and returns its place. */
static inline size_t reserve(size_t *total, size_t bytes) {
    size_t place = *total;
    *total += (bytes + BUFFER_SLACK + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return place;
}

static inline bool is_reduced_axis(const Walk *walk, int axis) {
    return walk->reduced_axes >> axis & 1;
}

static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

#endif
