#include "fold.h"

#include "vector.h"

static int read_folds(PyObject *description, void *address) {
    Folds *folds = address;
    unsigned long long code[2 + RADIX];
    if (!PyArg_ParseTuple(description, "iip(KKKKKK)", &folds->size, &folds->lanes,
                          &folds->is_ordered, &code[0], &code[1], &code[2], &code[3], &code[4],
                          &code[5]))
        return 0;
    folds->rows = (FoldRows)(uintptr_t)code[0];
    folds->short_rows = (FoldRows)(uintptr_t)code[1];
    for (int i = 0; i < RADIX; i++) folds->columns[i] = (FoldColumns)(uintptr_t)code[2 + i];
    return 1;
}

int read_combiner(PyObject *pair, void *address) {
    Combiner *combiner = address;
    return PyArg_ParseTuple(pair, "O&O&", read_folds, &combiner->narrow, read_folds,
                            &combiner->wide);
}

static bool widens(const Combiner *combiner) {
    return combiner->narrow.size != combiner->wide.size;
}

static VECTOR_CODE void widen(double *restrict to, const float *restrict from, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] = from[i];
}

void copy_accumulators(const Combiner *combiner, char *to, const char *values, int64_t count,
                       int height) {
    if (widens(combiner) && height <= NARROW_HEIGHT)
        widen((double *)to, (const float *)values, count);
    else
        memcpy(to, values, count * combiner->wide.size);
}

void raise_height(const Combiner *combiner, char *values, int64_t count, int from, int to) {
    if (!widens(combiner) || from > NARROW_HEIGHT || to <= NARROW_HEIGHT) return;
    /* The upper half moves clear of where it was, and so on down to the first value. */
    for (int64_t lower; count > 1; count = lower) {
        lower = (count + 1) / 2;
        widen((double *)values + lower, (const float *)values + lower, count - lower);
    }
    float first;
    memcpy(&first, values, sizeof first);
    memcpy(values, &(double){first}, sizeof(double));
}

void merge(const Combiner *combiner, char *earlier, int height, char *later, int later_height,
           int64_t count) {
    raise_height(combiner, earlier, count, height, height + 1);
    raise_height(combiner, later, count, later_height, height + 1);
    const Folds *folds = height < NARROW_HEIGHT ? &combiner->narrow : &combiner->wide;
    folds->columns[1](earlier, earlier, 1, 0, count * folds->size, later - earlier);
}

/* Combines groups of 2^levels rows. The longer of two loops is left to the generated code. */
static void fold_columns(const Folds *folds, char *to, Terms *terms, int levels) {
    int64_t radix = 1 << levels, whole = terms->length >> levels, left = terms->length % radix;
    int64_t pitch = terms->width * folds->size, plane = terms->room * pitch;
    const char *from = terms->values;
    terms->length = whole + (left > 0);
    if (terms->planes < whole) {
        for (int64_t i = 0; i < terms->planes; i++, from += plane, to += terms->length * pitch) {
            folds->columns[radix - 1](to, from, whole, radix * pitch, pitch, pitch);
            if (left)
                folds->columns[left - 1](to + whole * pitch, from + whole * radix * pitch, 1, 0,
                                         pitch, pitch);
        }
        return;
    }
    for (int64_t i = 0; i < terms->length; i++, from += radix * pitch, to += terms->planes * pitch)
        folds->columns[(i < whole ? radix : left) - 1](to, from, terms->planes, plane, pitch,
                                                       pitch);
    terms->width *= terms->planes;
    terms->planes = 1;
}

void fold(const Combiner *combiner, char *to, int height, Terms terms, char *const scratch[2]) {
    bool wide = !widens(combiner) || terms.height > NARROW_HEIGHT;
    if (terms.room == 1) terms.width *= terms.planes, terms.planes = 1;
    for (int turn = 0; terms.values != to; turn ^= 1) {
        const Folds *folds = wide ? &combiner->wide : &combiner->narrow;
        int needed = height_of(terms.length);
        int allowed = wide ? needed : NARROW_HEIGHT - terms.height;
        if (needed && !allowed) {
            widen((double *)scratch[turn], (const float *)terms.values,
                  terms.planes * terms.room * terms.width);
            terms.values = scratch[turn];
            wide = true;
            continue;
        }
        bool is_short = terms.width == 1 && terms.length <= folds->lanes && needed <= allowed;
        int levels = needed < allowed ? needed : allowed;
        if (!is_short && levels > height_of(RADIX)) levels = height_of(RADIX);
        char *results = levels == needed ? to : scratch[turn];
        int64_t stride = terms.room * folds->size;
        if (is_short) {
            folds->short_rows(results, terms.values, terms.planes, stride, terms.length);
        } else if (terms.width == 1 && levels == height_of(RADIX)) {
            /* Rows of whole groups with no gaps go as one row, which wastes no lanes. */
            if (folds->is_ordered && terms.room == terms.length && terms.length % RADIX == 0)
                folds->rows(results, terms.values, 1, 0, terms.planes * terms.length);
            else
                folds->rows(results, terms.values, terms.planes, stride, terms.length);
            terms.length = (terms.length + RADIX - 1) / RADIX;
        } else {
            fold_columns(folds, results, &terms, levels);
        }
        terms.values = results;
        terms.room = terms.length;
        terms.height += levels;
    }
    raise_height(combiner, to, terms.planes * terms.width, terms.height, height);
}
