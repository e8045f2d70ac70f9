#include "totals.h"

#include <string.h>

#include "vector.h"

TEMPLATE void float32_add(double *total, int64_t capacity, double term) { *total += term; }

/* Knuth's two-sum: the error of the addition is found exactly, and kept beside the total. */
TEMPLATE void float64_add(double *total, int64_t capacity, double term) {
    double sum = *total + term, taken = sum - *total;
    total[capacity] += (*total - (sum - taken)) + (term - taken);
    *total = sum;
}

TEMPLATE void integer_add(uint64_t *total, int64_t capacity, uint64_t term) { *total += term; }

#define Term float
#define Total double
#define NAME(name) float32_##name
#include "totals_template.h"

#define Term double
#define Total double
#define NAME(name) float64_##name
#include "totals_template.h"

#define Term uint64_t
#define Total uint64_t
#define NAME(name) integer_##name
#include "totals_template.h"

void add_terms(const Totals *totals, char *memory, char *terms, const Box *box) {
    void (*add_plane)(const Totals *, char *, char *, BoxAxis, BoxAxis) =
        totals->type == FLOAT32_TERMS   ? float32_add_plane
        : totals->type == FLOAT64_TERMS ? float64_add_plane
                                        : integer_add_plane;
    BoxAxis row = box->axes[0], column = box->axes[1];
    /* At the edge of an array a block's rows can be one element long, and are then not in the box.
     */
    int64_t itemsize = totals->parts * (totals->type == FLOAT32_TERMS ? 4 : 8);
    bool adjacent = row.from == itemsize;
    PlaneCursor plane;
    first_plane(box, &plane);
    do {
        if (adjacent)
            add_plane(totals, memory + plane.to, terms + plane.from, row, column);
        else
            for (int64_t i = 0; i < column.length; i++)
                add_plane(totals, memory + plane.to + i * column.to,
                          terms + plane.from + i * column.from, (BoxAxis){1, 0, itemsize}, row);
    } while (next_plane(box, &plane));
}

VECTOR_CODE void add_totals(const Totals *totals, char *restrict memory,
                            const char *restrict others) {
    int64_t count = totals->capacity;
    double *sums = (double *)memory;
    const double *terms = (const double *)others;
    if (totals->type == INTEGER_TERMS) {
        integer_add_arrays((uint64_t *)memory, (const uint64_t *)others, count);
    } else if (totals->type == FLOAT32_TERMS) {
        float64_add_arrays(sums, terms, count);
    } else {
        for (int64_t i = 0; i < count; i++) float64_add(sums + i, count, terms[i]);
        float64_add_arrays(sums + count, terms + count, count);
    }
}

VECTOR_CODE void round_totals(const Totals *totals, char *restrict results,
                              const char *restrict memory, int64_t count) {
    const double *sums = (const double *)memory, *errors = sums + totals->capacity;
    count *= totals->parts;
    if (totals->type == INTEGER_TERMS) {
        memcpy(results, memory, count * TOTAL_BYTES);
    } else if (totals->type == FLOAT32_TERMS) {
        for (int64_t i = 0; i < count; i++) ((float *)results)[i] = (float)sums[i];
    } else {
        /* The error of an infinite sum is NaN. */
        for (int64_t i = 0; i < count; i++)
            ((double *)results)[i] = sums[i] + (errors[i] == errors[i] ? errors[i] : 0.0);
    }
}
