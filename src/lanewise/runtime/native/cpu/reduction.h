/* Sums over some axes of a walk.

   The blocks that feed one box of results are cut into slices, and each slice is added up in order
   by one thread. With several slices, their totals are then added in order. The layout alone fixes
   the slices, so the bits of a sum do not depend on the threads. */
#ifndef LANEWISE_REDUCTION_H
#define LANEWISE_REDUCTION_H

#include "block.h"
#include "totals.h"

typedef struct {
    int operand;
    int result_size; /* the output's item size */
    Totals totals;
    size_t place;            /* of its totals, among a slice's */
    size_t rounded, results; /* the finishing loop's input and output, in the workspace */
} Sum;

typedef struct {
    /* Given, as are each sum's operand, result size, type and parts. */
    int sum_count;
    Sum *sums;
    Loop finish; /* divides a mean, and casts to the output's dtype */
    int64_t finish_width;

    /* Chosen. */
    double term_count;
    int64_t slices;
    size_t slice_bytes;             /* all the totals of one slice */
    size_t totals, finish_pointers; /* places in the workspace */
} CpuSums;

/* Adds to the walk's workspace. */
void plan_reduction(CpuSums *reduction, Walk *walk);

/* The memory that a launch needs for the totals of its slices: none if there is one slice. */
size_t partial_bytes(const CpuSums *reduction, const Walk *walk);

/* Returns false if the launch has been interrupted. A lone slice writes its results itself. */
bool sum_slice(const CpuSums *reduction, Block *block, int64_t index, char *partials);

/* Writes the results, once all of several slices are summed. */
void join_slices(const CpuSums *reduction, Block *block, char *partials);

#endif
