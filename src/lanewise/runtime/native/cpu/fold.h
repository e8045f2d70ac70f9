/* Combines terms that lie in a buffer, in the order of ir/reductions.py.

   A value's height is its level in that tree: it stands for 2^height places, padding included. The
   arithmetic is generated, by codegen/cpu_folds.py. */
#ifndef LANEWISE_FOLD_H
#define LANEWISE_FOLD_H

#include "../plan.h"

/* The logarithm of NARROW_RUN. Above this height, values have the accumulator's dtype. */
#define NARROW_HEIGHT 12
/* One pass combines up to this many neighbours. */
#define RADIX 4
/* Generated code may read or write this far past the end of the values. */
#define FOLD_SLACK (RADIX * 64)

/* Both go through `count` rows or groups that are `stride` bytes apart, and pack their results. */
typedef void (*FoldRows)(char *to, const char *from, int64_t count, int64_t stride, int64_t length);
typedef void (*FoldColumns)(char *to, const char *from, int64_t count, int64_t stride,
                            int64_t width_bytes, int64_t pitch);

/* The code for one combiner and dtype. */
typedef struct {
    FoldRows rows;              /* one result for each RADIX terms of a row */
    FoldRows short_rows;        /* one result for each row, which fits in a vector */
    FoldColumns columns[RADIX]; /* one row from a group of 1 to RADIX rows */
    int size, lanes;
    int is_ordered; /* if not, `rows` may group a row's terms in any way */
} Folds;

typedef struct {
    Folds narrow, wide; /* for the terms' dtype and the accumulator's, which may be the same */
} Combiner;

/* Values to be combined along the middle axis. They are packed, but for `room` rows to a plane. */
typedef struct {
    const char *values;
    int64_t planes, length, width, room;
    int height;
} Terms;

static inline int height_of(int64_t length) {
    return length > 1 ? 64 - __builtin_clzll(length - 1) : 0;
}

/* Reads Python's description of a combiner, as a converter for PyArg_ParseTuple. */
int read_combiner(PyObject *pair, void *combiner);

/* Leaves the totals at `to`, as values of `height`. Each half of `scratch` can hold the terms. */
void fold(const Combiner *combiner, char *to, int height, Terms terms, char *const scratch[2]);

/* Combines `count` values of `height` with as many later ones, which are no higher. */
void merge(const Combiner *combiner, char *earlier, int height, char *later, int later_height,
           int64_t count);

/* Pads values with the identity, in place, from one height to another. */
void raise_height(const Combiner *combiner, char *values, int64_t count, int from, int to);

/* Copies values of `height` in the accumulator's dtype. */
void copy_accumulators(const Combiner *combiner, char *to, const char *values, int64_t count,
                       int height);

#endif
