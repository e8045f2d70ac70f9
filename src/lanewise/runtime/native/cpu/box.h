/* A box of elements that lies in two places, each with its own strides. */
#ifndef LANEWISE_BOX_H
#define LANEWISE_BOX_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_AXES 64

typedef struct {
    int64_t length, to, from; /* the two strides are in bytes */
} BoxAxis;

typedef struct {
    int axis_count;
    BoxAxis axes[MAX_AXES]; /* innermost first */
} Box;

/* Drops axes of length 1 and joins those that both sides walk as one. Two axes are always set. */
static inline void make_box(Box *box, int axis_count, const int64_t *lengths, const int64_t *to,
                            const int64_t *from) {
    BoxAxis *next = box->axes;
    next[0] = next[1] = (BoxAxis){1, 0, 0};
    for (int axis = 0; axis < axis_count; axis++) {
        if (lengths[axis] == 1) continue;
        if (next > box->axes && to[axis] == next[-1].to * next[-1].length &&
            from[axis] == next[-1].from * next[-1].length)
            next[-1].length *= lengths[axis];
        else
            *next++ = (BoxAxis){lengths[axis], to[axis], from[axis]};
    }
    box->axis_count = (int)(next - box->axes);
}

/* Counts through the planes of a box: all its axes but the first two. */
typedef struct {
    int64_t to, from;
    int64_t index[MAX_AXES];
} PlaneCursor;

static inline void first_plane(const Box *box, PlaneCursor *cursor) {
    cursor->to = cursor->from = 0;
    for (int axis = 2; axis < box->axis_count; axis++) cursor->index[axis] = 0;
}

static inline bool next_plane(const Box *box, PlaneCursor *cursor) {
    for (int axis = 2; axis < box->axis_count; axis++) {
        const BoxAxis *step = &box->axes[axis];
        cursor->to += step->to;
        cursor->from += step->from;
        if (++cursor->index[axis] < step->length) return true;
        cursor->index[axis] = 0;
        cursor->to -= step->to * step->length;
        cursor->from -= step->from * step->length;
    }
    return false;
}

#endif
