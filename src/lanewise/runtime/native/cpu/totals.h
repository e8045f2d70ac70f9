/* Running sums whose error does not grow with their length.

   Terms are first added pairwise in their own type, a block at a time. The results go into totals
   that are far more exact: float64 for float32, and float64 with its rounding errors for float64.
   A complex number is two terms side by side. */
#ifndef LANEWISE_TOTALS_H
#define LANEWISE_TOTALS_H

#include "box.h"

typedef enum { FLOAT32_TERMS = 1, FLOAT64_TERMS, INTEGER_TERMS } TermType;

#define TOTAL_BYTES 8

/* `capacity` totals, followed for float64 by as many errors. Zero bytes are a zero total. */
typedef struct {
    TermType type;
    int parts; /* 2 if complex */
    int64_t capacity;
} Totals;

static inline int64_t totals_bytes(const Totals *totals) {
    return totals->capacity * TOTAL_BYTES * (totals->type == FLOAT64_TERMS ? 2 : 1);
}

/* Adds a box of terms, destroying them. The box's `to` stride is 0 along the summed axes. */
void add_terms(const Totals *totals, char *memory, char *terms, const Box *box);

void add_totals(const Totals *totals, char *memory, const char *others);

/* Rounds the first `count` elements to the terms' type. */
void round_totals(const Totals *totals, char *results, const char *memory, int64_t count);

#endif
