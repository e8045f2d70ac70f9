/* Moves elements between operands and the small buffers that generated loops work on.
   Item sizes are 1, 2, 4, 8 or 16 bytes, at any alignment. */
#ifndef LANEWISE_STAGING_H
#define LANEWISE_STAGING_H

#include "box.h"

/* A buffer has this many spare bytes at its end, which filling it may overwrite. */
#define BUFFER_SLACK 32

/* Both reorder the box's axes as suits them. */
void copy_to_buffer(char *buffer, const char *operand, Box *box, int itemsize);
void copy_from_buffer(char *operand, const char *buffer, Box *box, int itemsize);

/* Copies `count` adjacent elements, and repeats the first to make up `width`. */
void copy_padded(char *buffer, const char *elements, int64_t count, int64_t width, int itemsize);

/* Repeats a buffer's first element after its `count`, to make up `width`. */
void pad_buffer(char *buffer, int64_t count, int64_t width, int itemsize);

/* Reverses the bytes of each part in a buffer. */
void swap_bytes(char *buffer, int64_t size, int part_size);

#endif
