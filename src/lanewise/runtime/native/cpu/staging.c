#include "staging.h"

#include <stdlib.h>
#include <string.h>

#include "vector.h"

/* A row shorter than this is not worth a loop of its own: the copy goes down the columns. */
#define SHORT_ROW 8
/* Up to here, inline moves beat a call of memcpy. */
#define INLINE_COPY_BYTES 256

typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef uint16_t Halves __attribute__((vector_size(16)));
typedef uint32_t Words __attribute__((vector_size(16)));
typedef uint64_t Doubles __attribute__((vector_size(16)));

#if defined(__clang__)
#define SHUFFLE(Type, a, b, ...) (Bytes) __builtin_shufflevector((Type)a, (Type)b, __VA_ARGS__)
#else
#define SHUFFLE(Type, a, b, ...) (Bytes) __builtin_shuffle((Type)a, (Type)b, (Type){__VA_ARGS__})
#endif

#define FOR_ITEMSIZE(itemsize, function, ...)      \
    switch (itemsize) {                            \
        case 1: function(__VA_ARGS__, 1); break;   \
        case 2: function(__VA_ARGS__, 2); break;   \
        case 4: function(__VA_ARGS__, 4); break;   \
        case 8: function(__VA_ARGS__, 8); break;   \
        default: function(__VA_ARGS__, 16); break; \
    }

/* Lines */

/* Two moves of `size` bytes that may overlap cover any length from `size` to twice that. */
TEMPLATE void copy_ends(char *to, const char *from, int64_t bytes, int size) {
    memcpy(to, from, size);
    memcpy(to + bytes - size, from + bytes - size, size);
}

TEMPLATE void copy_short_rows(char *to, const char *from, int64_t bytes, BoxAxis rows, int size) {
    for (int64_t i = 0; i < rows.length; i++) {
        char *target = to + i * rows.to;
        const char *source = from + i * rows.from;
        /* Only the largest size takes rows of more than two moves. */
        for (int64_t done = size; size == 32 && done < bytes - size; done += size)
            memcpy(target + done, source + done, size);
        copy_ends(target, source, bytes, size);
    }
}

TEMPLATE void copy_rows(char *to, const char *from, int64_t bytes, BoxAxis rows) {
    if (bytes > INLINE_COPY_BYTES)
        for (int64_t i = 0; i < rows.length; i++)
            memcpy(to + i * rows.to, from + i * rows.from, bytes);
    else if (bytes >= 32)
        copy_short_rows(to, from, bytes, rows, 32);
    else if (bytes >= 16)
        copy_short_rows(to, from, bytes, rows, 16);
    else if (bytes >= 8)
        copy_short_rows(to, from, bytes, rows, 8);
    else if (bytes >= 4)
        copy_short_rows(to, from, bytes, rows, 4);
    else if (bytes >= 2)
        copy_short_rows(to, from, bytes, rows, 2);
    else
        copy_short_rows(to, from, bytes, rows, 1);
}

TEMPLATE void copy_stepped(char *restrict to, int64_t to_step, const char *restrict from,
                           int64_t from_step, int64_t count, int size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, size);
}

/* The compiler turns a loop with a known small step into whole vectors and shuffles. */
TEMPLATE void copy_line(char *to, const char *from, BoxAxis line, int size) {
    int64_t count = line.length;
    if (line.to == size && line.from == -size)
        copy_stepped(to, size, from, -size, count, size);
    else if (line.to == size && line.from == 2 * size)
        copy_stepped(to, size, from, 2 * size, count, size);
    else if (line.to == size && line.from == 3 * size)
        copy_stepped(to, size, from, 3 * size, count, size);
    else if (line.to == size && line.from == 4 * size)
        copy_stepped(to, size, from, 4 * size, count, size);
    else if (line.to == size && line.from == 0)
        copy_stepped(to, size, from, 0, count, size);
    else if (line.to == -size && line.from == size)
        copy_stepped(to, -size, from, size, count, size);
    else
        copy_stepped(to, line.to, from, line.from, count, size);
}

/* Writes whole vectors, so it may run past `count` by less than BUFFER_SLACK. */
TEMPLATE void fill(char *to, const char *element, int64_t count, int size) {
    uint64_t low = 0, high;
    memcpy(&low, element, size < 8 ? size : 8);
    if (size == 16) memcpy(&high, element + 8, 8);
    Bytes pattern = size == 1   ? (Bytes){0} + (uint8_t)low
                    : size == 2 ? (Bytes)((Halves){0} + (uint16_t)low)
                    : size == 4 ? (Bytes)((Words){0} + (uint32_t)low)
                                : (Bytes)(Doubles){low, size == 16 ? high : low};
    int64_t done = 0;
    do {
        memcpy(to + done, &pattern, 16);
        memcpy(to + done + 16, &pattern, 16);
    } while ((done += 32) < count * size);
}

/* Transposes */

TEMPLATE Bytes zip_low(Bytes a, Bytes b, int size) {
    if (size == 2) return SHUFFLE(Halves, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    if (size == 4) return SHUFFLE(Words, a, b, 0, 4, 1, 5);
    if (size == 8) return SHUFFLE(Doubles, a, b, 0, 2);
    return SHUFFLE(Bytes, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

TEMPLATE Bytes zip_high(Bytes a, Bytes b, int size) {
    if (size == 2) return SHUFFLE(Halves, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    if (size == 4) return SHUFFLE(Words, a, b, 2, 6, 3, 7);
    if (size == 8) return SHUFFLE(Doubles, a, b, 1, 3);
    return SHUFFLE(Bytes, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

/* Zipping the upper rows with the lower rotates the bits of each element's (row, column) index by
   one place, so log2(side) rounds exchange row and column. */
TEMPLATE void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                               int size) {
    const int side = 16 / size;
    Bytes rows[16], zipped[16];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) memcpy(&rows[i], from + i * from_pitch, 16);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(side); round++) {
#pragma GCC unroll 8
        for (int i = 0; i < side / 2; i++) {
            zipped[2 * i] = zip_low(rows[i], rows[i + side / 2], size);
            zipped[2 * i + 1] = zip_high(rows[i], rows[i + side / 2], size);
        }
#pragma GCC unroll 16
        for (int i = 0; i < side; i++) rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++) memcpy(to + i * to_pitch, &rows[i], 16);
}

/* `to` is adjacent along `down`, and `from` along `across`; both are at least a square long. The
   last square of each overlaps its neighbour. Goes along the operand's rows, a strip at a time,
   and asks for the next strip early: rows this short defeat the processor's own prefetching. */
TEMPLATE void transpose(char *to, const char *from, BoxAxis down, BoxAxis across, bool to_buffer,
                        int size) {
    const int side = 16 / size;
    BoxAxis strips = to_buffer ? down : across, along = to_buffer ? across : down;
    int64_t pitch = to_buffer ? strips.from : strips.to;
    for (int64_t strip = 0; strip < strips.length; strip += side) {
        int64_t i = strip + side > strips.length ? strips.length - side : strip;
        bool more = i + 2 * side <= strips.length;
        for (int64_t step = 0; step < along.length; step += side) {
            int64_t j = step + side > along.length ? along.length - side : step;
            char *target = to + i * strips.to + j * along.to;
            const char *source = from + i * strips.from + j * along.from;
            if (more && step * size % CACHE_LINE == 0)
                for (int row = side; row < 2 * side; row++)
                    __builtin_prefetch((to_buffer ? source : target) + row * pitch);
            transpose_square(target, across.to, source, down.from, size);
        }
    }
}

TEMPLATE void interleave(char *restrict to, const char *restrict from, int64_t pitch, int64_t count,
                         int rows, int size) {
    for (int64_t i = 0; i < count; i++)
        for (int row = 0; row < rows; row++)
            memcpy(to + (i * rows + row) * size, from + row * pitch + i * size, size);
}

/* Planes */

/* Handles a plane whose sides are adjacent along different axes, if there is a fast way. */
TEMPLATE bool turn_plane(char *to, const char *from, BoxAxis down, BoxAxis across, bool to_buffer,
                         int size) {
    if (down.to != size || across.from != size) return false;
    bool packed = across.to == down.length * size;
    if (packed && down.length == 2)
        interleave(to, from, down.from, across.length, 2, size);
    else if (packed && down.length == 3)
        interleave(to, from, down.from, across.length, 3, size);
    else if (packed && down.length == 4 && size < 4)
        interleave(to, from, down.from, across.length, 4, size);
    else if (down.length * size >= 16 && across.length * size >= 16)
        transpose(to, from, down, across, to_buffer, size);
    else
        return false;
    return true;
}

TEMPLATE void copy_plane(char *to, const char *from, BoxAxis row, BoxAxis column, bool to_buffer,
                         int size) {
    if (row.to == size && row.from == size) {
        copy_rows(to, from, row.length * size, column);
        return;
    }
    /* Packed rows are written in order, so each mends what the one before spilled into it. */
    if (to_buffer && row.from == 0 && row.to == size && column.to == row.length * size) {
        for (int64_t i = 0; i < column.length; i++)
            fill(to + i * column.to, from + i * column.from, row.length, size);
        return;
    }
    if (turn_plane(to, from, to_buffer ? row : column, to_buffer ? column : row, to_buffer, size))
        return;
    bool by_columns = column.length > row.length && row.length < SHORT_ROW;
    BoxAxis line = by_columns ? column : row, lines = by_columns ? row : column;
    for (int64_t i = 0; i < lines.length; i++)
        copy_line(to + i * lines.to, from + i * lines.from, line, size);
}

/* Makes the second axis the one along which the operand's elements are closest. */
TEMPLATE void choose_plane(Box *box, bool to_buffer) {
    int best = 1;
    int64_t least = llabs(to_buffer ? box->axes[0].from : box->axes[0].to);
    for (int axis = 1; axis < box->axis_count; axis++) {
        int64_t stride = llabs(to_buffer ? box->axes[axis].from : box->axes[axis].to);
        if (stride && stride < least) best = axis, least = stride;
    }
    BoxAxis second = box->axes[1];
    box->axes[1] = box->axes[best];
    box->axes[best] = second;
}

TEMPLATE void copy_box(char *to, const char *from, Box *box, bool to_buffer, int size) {
    PlaneCursor plane;
    choose_plane(box, to_buffer);
    first_plane(box, &plane);
    do copy_plane(to + plane.to, from + plane.from, box->axes[0], box->axes[1], to_buffer, size);
    while (next_plane(box, &plane));
}

VECTOR_CODE void copy_to_buffer(char *buffer, const char *operand, Box *box, int itemsize) {
    FOR_ITEMSIZE(itemsize, copy_box, buffer, operand, box, true)
}

VECTOR_CODE void copy_from_buffer(char *operand, const char *buffer, Box *box, int itemsize) {
    FOR_ITEMSIZE(itemsize, copy_box, operand, buffer, box, false)
}

VECTOR_CODE void copy_padded(char *buffer, const char *elements, int64_t count, int64_t width,
                             int itemsize) {
    FOR_ITEMSIZE(itemsize, fill, buffer, elements, width)
    copy_rows(buffer, elements, count * itemsize, (BoxAxis){1, 0, 0});
}

VECTOR_CODE void pad_buffer(char *buffer, int64_t count, int64_t width, int itemsize) {
    FOR_ITEMSIZE(itemsize, fill, buffer + count * itemsize, buffer, width - count)
}

/* Byte order */

TEMPLATE Bytes swap_vector(Bytes v, int size) {
    if (size == 2)
        return SHUFFLE(Bytes, v, v, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14);
    if (size == 4)
        return SHUFFLE(Bytes, v, v, 3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
    return SHUFFLE(Bytes, v, v, 7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
}

TEMPLATE void swap_all(char *buffer, int64_t bytes, int size) {
    for (int64_t done = 0; size > 1 && done < bytes; done += 16) {
        Bytes vector;
        memcpy(&vector, buffer + done, 16);
        vector = swap_vector(vector, size);
        memcpy(buffer + done, &vector, 16);
    }
}

VECTOR_CODE void swap_bytes(char *buffer, int64_t size, int part_size) {
    FOR_ITEMSIZE(part_size, swap_all, buffer, size)
}
