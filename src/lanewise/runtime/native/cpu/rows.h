/* Runs the stages of a program with reductions on a block of whole rows, while it is in cache.

   devices/cpu_rows.py chooses the blocks, which span the walk's first two axes, and the buffers.
   Stages work on slots: the operands, and then temporaries. */
#ifndef LANEWISE_ROWS_H
#define LANEWISE_ROWS_H

#include "block.h"
#include "fold.h"

/* Generated: `runs` runs of `length` adjacent elements, each slot's `steps` bytes apart. A run that
   is shorter than the loop's width is read and written as if it were that long. */
typedef void (*StageLoop)(char *const *pointers, const int64_t *steps, int64_t length, int64_t runs,
                          const uint64_t *uniforms, Watch *watch);

typedef struct {
    StageLoop loop;
    int per_row;     /* it has one run, with an element for each row */
    int total_count; /* that it leaves the terms of */
} Stage;

typedef struct {
    int terms_slot, slot, itemsize;
    Terms terms;
    Combiner combiner;
} RowTotal;

typedef struct {
    int64_t step, bytes;
    size_t buffer;
} Temporary;

struct Rows {
    int axis;          /* of the row: 0 if the runs go along it, or 1 */
    int64_t length;    /* of a row, or of a block's part of it if the totals are only stored */
    int64_t count;     /* of rows in a whole block */
    int64_t row_width; /* the widest step of a stage that is `per_row` */
    int folds_across;  /* a reduced output gets one run of totals for every RADIX rows */
    int stage_count, total_count, temporary_count;
    Stage *stages; /* the allocation that the other two share */
    RowTotal *totals;
    Temporary *temporaries;
    size_t pointers, steps, scratch[2]; /* places in the workspace */
};

/* Reads Python's description, and settles the walk's blocks and workspace. */
int plan_rows(Rows *rows, Walk *walk, PyObject *description);

void compute_rows(const Rows *rows, const Block *block);

#endif
