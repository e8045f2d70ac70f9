/* Reductions over some axes of a walk, in the order of ir/reductions.py.

   Along a reduced axis a block is the whole axis or an aligned power of two, and so a subtree. The
   axes are reduced one at a time, innermost first. Each has a stack, on which the totals of its
   blocks are combined like the digits of a binary counter. Threads take slices, which are subtrees
   too, so nothing that is chosen here changes a bit of the results. */
#ifndef LANEWISE_REDUCTION_H
#define LANEWISE_REDUCTION_H

#include "block.h"
#include "fold.h"

/* One reduced output. */
typedef struct {
    int operand;
    int total_size, result_size;  /* of an accumulator, and of the output's items */
    int64_t earlier_sizes;        /* the earlier outputs' `total_size`, added up */
    size_t accumulators, results; /* the finishing loop's input and output, in the workspace */
    Combiner combiner;
} Reduced;

/* One reduced axis. An entry of its stack has a packed box of totals for each output, with the
   tile's extents along the kept axes and the later reduced ones. */
typedef struct {
    int axis;
    int64_t width, planes;         /* the box's size inside and outside the axis */
    int term_height, block_height; /* of one index along the axis, and of a block */
    int64_t capacity;              /* the box's size, with slack */
    size_t entry_bytes, stack;
} ReducedAxis;

typedef struct {
    /* Given, as are each output's operand, sizes and combiner. */
    int output_count;
    Reduced *outputs;
    Loop finish; /* turns accumulators into results */
    int64_t finish_width;

    /* Chosen. */
    double term_count;
    int axis_count, height;
    ReducedAxis *axes;
    /* A slice is 2^slice_levels blocks along `axes[cut]`, and one along each later axis. */
    int cut, slice_levels;
    int64_t slices;                     /* for each block of results */
    size_t scratch[2], finish_pointers; /* places in the workspace */
} CpuReduction;

/* Adds to the walk's workspace. */
void plan_reduction(CpuReduction *reduction, Walk *walk);

/* The memory that a launch needs for the totals of its slices: none if there is one slice. */
size_t partial_bytes(const CpuReduction *reduction, const Walk *walk);

/* Returns false if the launch has been interrupted. A lone slice writes its results itself. */
bool reduce_slice(const CpuReduction *reduction, Block *block, int64_t index, char *partials);

/* Writes the results, once all of several slices are reduced. */
void join_slices(const CpuReduction *reduction, Block *block, const char *partials);

#endif
