/* The sums of one type. totals.c includes this once for each, having defined `Term`, `Total`,
   NAME(x) and NAME(add), which adds a Total into a place. */

typedef Term NAME(Vector) __attribute__((vector_size(32), aligned(sizeof(Term)), may_alias));
#define Vector NAME(Vector)
#define LANES ((int64_t)(sizeof(Vector) / sizeof(Term)))

TEMPLATE void NAME(add_arrays)(Term *restrict sums, const Term *restrict terms, int64_t count) {
    for (int64_t i = 0; i < count; i++) sums[i] += terms[i];
}

/* Adds rows pairwise, half of them onto the other half, until the first holds the sums. */
TEMPLATE void NAME(fold_rows)(Term *terms, int64_t length, int64_t pitch, int64_t rows) {
    for (; rows > 1; rows -= rows / 2) {
        int64_t folded = rows / 2;
        const Term *upper = terms + (rows - folded) * pitch;
        if (pitch == length)
            NAME(add_arrays)(terms, upper, folded * length);
        else
            for (int64_t row = 0; row < folded; row++)
                NAME(add_arrays)(terms + row * pitch, upper + row * pitch, length);
    }
}

/* Adds vectors eight at a time, in place, until one is left. */
TEMPLATE Vector NAME(sum_vectors)(Vector *vectors, int64_t count) {
    while (count >= 8) {
        int64_t kept = 0, i = 0;
        for (; i + 8 <= count; i += 8) {
            const Vector *v = vectors + i;
            vectors[kept++] = ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
        }
        for (; i + 2 <= count; i += 2) vectors[kept++] = vectors[i] + vectors[i + 1];
        if (i < count) vectors[kept++] = vectors[i];
        count = kept;
    }
    const Vector *v = vectors;
    Vector sum = count & 1 ? v[count - 1] : (Vector){0};
    if (count & 2) sum += v[count & 4] + v[(count & 4) + 1];
    if (count & 4) sum += (v[0] + v[1]) + (v[2] + v[3]);
    return sum;
}

TEMPLATE void NAME(add_row)(Total *total, int64_t capacity, Term *terms, int64_t count, int parts) {
    int64_t whole = count * parts / LANES;
    Total sums[2] = {0, 0};
    for (int64_t i = whole * LANES; i < count * parts; i += parts)
        for (int part = 0; part < parts; part++) sums[part] += terms[i + part];
    if (whole) {
        Vector lanes = NAME(sum_vectors)((Vector *)terms, whole);
        for (int64_t half = LANES / 2; half >= parts; half /= 2)
            for (int64_t i = 0; i < half; i++) lanes[i] += lanes[i + half];
        for (int part = 0; part < parts; part++) sums[part] += lanes[part];
    }
    for (int part = 0; part < parts; part++) NAME(add)(total + part, capacity, sums[part]);
}

/* Packed rows of a small constant length, which the compiler adds several at a time. */
TEMPLATE void NAME(add_short_rows)(Total *restrict totals, int64_t capacity,
                                   const Term *restrict terms, int64_t rows, int length) {
    for (int64_t row = 0; row < rows; row++) {
        const Term *t = terms + row * length;
        Term low = t[0] + t[1], high = length > 5 ? t[4] + t[5] : length > 4 ? t[4] : 0;
        if (length > 2) low += length > 3 ? t[2] + t[3] : t[2];
        if (length > 6) high += t[6];
        NAME(add)(totals + row, capacity, length > 4 ? low + high : low);
    }
}

/* A plane whose rows are summed. */
TEMPLATE void NAME(add_rows)(Total *totals, int64_t capacity, Term *terms, BoxAxis row,
                             BoxAxis column, int parts) {
    int64_t step = column.to / TOTAL_BYTES, pitch = column.from / (int64_t)sizeof(Term);
    int64_t packed_length = parts == 1 && step == 1 && pitch == row.length ? row.length : 0;
    switch (packed_length) {
        case 2: NAME(add_short_rows)(totals, capacity, terms, column.length, 2); break;
        case 3: NAME(add_short_rows)(totals, capacity, terms, column.length, 3); break;
        case 4: NAME(add_short_rows)(totals, capacity, terms, column.length, 4); break;
        case 5: NAME(add_short_rows)(totals, capacity, terms, column.length, 5); break;
        case 6: NAME(add_short_rows)(totals, capacity, terms, column.length, 6); break;
        case 7: NAME(add_short_rows)(totals, capacity, terms, column.length, 7); break;
        default:
            for (int64_t i = 0; i < column.length; i++)
                NAME(add_row)(totals + i * step, capacity, terms + i * pitch, row.length, parts);
    }
}

/* A plane whose rows are kept. */
TEMPLATE void NAME(add_columns)(Total *restrict totals, int64_t capacity, Term *restrict terms,
                                int64_t length, BoxAxis column) {
    int64_t step = column.to / TOTAL_BYTES, pitch = column.from / (int64_t)sizeof(Term);
    if (step == 0) NAME(fold_rows)(terms, length, pitch, column.length);
    for (int64_t row = 0; row < (step ? column.length : 1); row++)
        for (int64_t i = 0; i < length; i++)
            NAME(add)(totals + row * step + i, capacity, terms[row * pitch + i]);
}

static VECTOR_CODE void NAME(add_plane)(const Totals *totals, char *memory, char *terms,
                                        BoxAxis row, BoxAxis column) {
    Total *sums = (Total *)memory;
    if (row.to)
        NAME(add_columns)(sums, totals->capacity, (Term *)terms, row.length * totals->parts,
                          column);
    else if (totals->parts == 1)
        NAME(add_rows)(sums, totals->capacity, (Term *)terms, row, column, 1);
    else
        NAME(add_rows)(sums, totals->capacity, (Term *)terms, row, column, 2);
}

#undef Vector
#undef LANES
#undef Term
#undef Total
#undef NAME
