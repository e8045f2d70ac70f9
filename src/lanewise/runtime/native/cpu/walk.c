/* Chooses the runs, the blocks and each operand's route. */
#include "walk.h"

#include "fold.h"

/* Rough times on a current core, with data in cache. Only their proportions need to be right. */
#define INSTRUCTION_NANOSECONDS 0.02 /* per lane of a vector instruction */
#define BYTE_NANOSECONDS 0.015       /* to load or store */
#define CALL_NANOSECONDS 4.0         /* to enter a generated loop */
#define ROW_NANOSECONDS 1.5          /* to start copying a row */
#define PADDING_NANOSECONDS 8.0      /* to pad one operand */

/* A run of this many elements hides the cost of its call and of its last, partly wasted, step. */
#define LONG_RUN 1024
/* All buffers together stay in the first-level cache, beside the direct operands' lines. */
#define STAGING_BYTES (16 << 10)
/* With many operands, a block this long is worth spilling into the second-level cache for. */
#define SHORT_BLOCK 512
/* Transposed tiles need long sides to use memory well, so they get part of that cache. */
#define TILE_BYTES (128 << 10)
/* Elements that are closer than this along some axis share cache lines, or neighbouring ones. */
#define NEAR_BYTES (2 * CACHE_LINE)
/* Rows whose pitch is a multiple of this would crowd into a few of the cache's sets. */
#define CROWDING_PITCH (4 * CACHE_LINE)
/* A block is the least that a thread takes, and Ctrl-C is noticed between blocks. */
#define BLOCK_NANOSECONDS 10000.0

static double element_nanoseconds(const Walk *walk) {
    double time = walk->instructions * INSTRUCTION_NANOSECONDS;
    for (int i = 0; i < walk->operand_count; i++)
        if (walk->operands[i].route != UNUSED)
            time += walk->operands[i].itemsize * BYTE_NANOSECONDS;
    return time;
}

static bool is_constant(const Operand *operand, int first_axis, int end_axis) {
    for (int axis = first_axis; axis < end_axis; axis++)
        if (operand->strides[axis]) return false;
    return true;
}

static Route route_for(const Walk *walk, int index, int run_axes) {
    const Operand *operand = &walk->operands[index];
    if (operand->route == UNUSED || operand->route == REDUCED) return operand->route;
    if (operand->swapped) return STAGED;
    if (walk->size == 1) return DIRECT;
    if (index < walk->input_count && is_constant(operand, 0, run_axes)) return BROADCAST;
    int64_t adjacent = operand->itemsize;
    for (int axis = 0; axis < run_axes; adjacent *= walk->shape[axis++])
        if (operand->strides[axis] != adjacent) return STAGED;
    return DIRECT;
}

/* Whether the operand's cache lines lie along an axis that the walk would come to late. */
static bool lies_across(const Walk *walk, const Operand *operand) {
    int64_t widest = 0;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        int64_t stride = llabs(operand->strides[axis]);
        if (stride && stride < widest && stride < NEAR_BYTES) return true;
        widest = greater(widest, stride);
    }
    return false;
}

/* Runs */

/* The time per element that calls, ragged ends and copies add, with runs of `length` elements. */
static double overhead(const Walk *walk, int run_axes, int64_t length) {
    double per_run = CALL_NANOSECONDS, per_element = 0;
    int64_t left_over = length % walk->width;
    if (left_over) {
        per_run += (walk->width - left_over) * element_nanoseconds(walk);
        per_run +=
            length > walk->width ? CALL_NANOSECONDS : PADDING_NANOSECONDS * walk->operand_count;
    }
    for (int i = 0; i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        bool staged_once = is_constant(operand, run_axes - 1, walk->axis_count);
        if (route_for(walk, i, run_axes) == STAGED && !staged_once)
            per_element +=
                2 * operand->itemsize * BYTE_NANOSECONDS + ROW_NANOSECONDS / walk->shape[0];
    }
    return per_element + per_run / length;
}

/* A buffer that is filled column by column may need gaps between rows, and a run can have none. */
static bool needs_gaps(const Walk *walk, int64_t length) {
    for (const Operand *each = walk->operands; each < walk->operands + walk->operand_count; each++)
        if (lies_across(walk, each) && length * each->itemsize % CROWDING_PITCH == 0)
            return length % walk->width == 0;
    return false;
}

static int choose_run_axes(const Walk *walk) {
    int best = 1;
    int64_t length = walk->shape[0];
    double least = overhead(walk, 1, length);
    for (int axes = 2; axes <= walk->axis_count && length < LONG_RUN; axes++) {
        if (needs_gaps(walk, length)) break;
        length *= walk->shape[axes - 1];
        double time = overhead(walk, axes, lesser(length, 2 * LONG_RUN));
        if (time < least) best = axes, least = time;
    }
    return best;
}

/* Blocks */

static bool is_transposed(const Walk *walk, const Operand *operand) {
    return operand->route == STAGED && lies_across(walk, operand);
}

/* Grows the tile to about `wanted` along an axis. A short remainder is taken in with the rest. */
static void extend(Walk *walk, int axis, int64_t wanted) {
    int64_t extent = walk->shape[axis] <= wanted + wanted / 4 ? walk->shape[axis] : wanted;
    walk->tile[axis] = greater(walk->tile[axis], extent);
}

/* Makes the tile hold about `side` elements in the walk's own order, with whole steps if it can. */
static void cover_runs(Walk *walk, int64_t side) {
    int64_t inside = 1;
    for (int axis = 0; axis < walk->axis_count; inside *= walk->shape[axis++]) {
        int64_t wanted = axis < walk->run_axes - 1 ? walk->shape[axis] : greater(side / inside, 1);
        int64_t whole_steps = walk->width / lesser(inside & -inside, walk->width);
        if (axis == walk->run_axes - 1 && wanted > whole_steps) wanted -= wanted % whole_steps;
        walk->tile[axis] = 1;
        extend(walk, axis, wanted);
    }
}

/* Makes the tile hold about `side` elements in the order of the operand's memory. */
static void cover_operand(Walk *walk, const Operand *operand, int64_t side) {
    uint64_t covered = 0;
    while (side > 1) {
        int nearest = -1;
        for (int axis = 0; axis < walk->axis_count; axis++)
            if (operand->strides[axis] && !(covered >> axis & 1) &&
                (nearest < 0 || llabs(operand->strides[axis]) < llabs(operand->strides[nearest])))
                nearest = axis;
        if (nearest < 0) return;
        covered |= UINT64_C(1) << nearest;
        extend(walk, nearest, side);
        side /= walk->shape[nearest];
    }
}

int64_t tile_volume(const Walk *walk) {
    int64_t volume = 1;
    for (int axis = 0; axis < walk->axis_count; axis++) volume *= walk->tile[axis];
    return volume;
}

/* Halves the two sides in turn until the tile is small enough. */
static void choose_transposing_tile(Walk *walk, int64_t volume) {
    int64_t run_side = INT64_C(1) << (63 - __builtin_clzll(volume)), cross_side = run_side;
    for (;;) {
        cover_runs(walk, run_side);
        for (int i = 0; i < walk->operand_count; i++)
            if (is_transposed(walk, &walk->operands[i]))
                cover_operand(walk, &walk->operands[i], cross_side);
        if (tile_volume(walk) <= volume + volume / 2 || cross_side == 1) return;
        if (run_side > cross_side && run_side > walk->width)
            run_side /= 2;
        else
            cross_side /= 2;
    }
}

static void choose_tile(Walk *walk) {
    int64_t buffered = 0;
    for (int i = 0; i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        if (operand->route == STAGED || operand->route == REDUCED) buffered += operand->itemsize;
        walk->tiled |= is_transposed(walk, operand);
    }
    if (walk->tiled) {
        int64_t timely = (int64_t)(BLOCK_NANOSECONDS / element_nanoseconds(walk));
        int64_t volume = lesser(TILE_BYTES / buffered, greater(4 * timely, LONG_RUN));
        choose_transposing_tile(walk, greater(volume, walk->width));
        return;
    }
    int64_t volume = greater((int64_t)(BLOCK_NANOSECONDS / element_nanoseconds(walk)), SHORT_BLOCK);
    if (buffered) {
        volume = lesser(volume, greater(STAGING_BYTES / buffered, SHORT_BLOCK));
        volume = lesser(volume, TILE_BYTES / buffered);
    }
    cover_runs(walk, greater(volume, walk->width));
    if (!walk->reduced_axes) return;
    /* Terms that are combined within a block cost much less than those that go on a stack. */
    int first = __builtin_ctzll(walk->reduced_axes);
    if (walk->tile[first] >= lesser(RADIX, walk->shape[first])) return;
    cover_runs(walk, greater(volume / 2, walk->width));
    extend(walk, first, RADIX);
}

/* Makes a block a subtree. Kept axes are cut evenly, since a block is folded as if it were whole. */
static void fit_tile_to_tree(Walk *walk) {
    for (int axis = 0; axis < walk->axis_count; axis++) {
        int64_t length = walk->shape[axis], *tile = &walk->tile[axis];
        if (*tile == length) continue;
        int64_t even = divide_up(length, divide_up(length, *tile));
        int64_t most = walk->tiled ? *tile : *tile + *tile / 2;
        if (is_reduced_axis(walk, axis))
            *tile = lesser(INT64_C(1) << (height_of(most + 1) - 1), length);
        else
            *tile = lesser(*tile, divide_up(even, walk->width) * walk->width);
    }
}

/* The workspace */

static void lay_out_buffer(Walk *walk, Operand *operand) {
    int64_t bytes = operand->itemsize;
    bool transposed = is_transposed(walk, operand);
    for (int axis = 0; axis < walk->axis_count; axis++) {
        if (transposed && axis >= walk->run_axes && walk->tile[axis] > 1 &&
            bytes % CROWDING_PITCH == 0)
            bytes += CACHE_LINE;
        operand->steps[axis] = bytes;
        bytes *= walk->tile[axis];
    }
    if (operand->route == REDUCED) bytes += FOLD_SLACK;
    operand->buffer = reserve(&walk->workspace_bytes, bytes);
}

static void lay_out_workspace(Walk *walk) {
    reserve(&walk->workspace_bytes, POINTERS_PER_OPERAND * walk->operand_count * sizeof(char *));
    for (int i = 0; i < walk->operand_count; i++) {
        Operand *operand = &walk->operands[i];
        if (operand->route == STAGED || operand->route == REDUCED) {
            lay_out_buffer(walk, operand);
            walk->single_run = false;
        } else if (operand->route != UNUSED) {
            memcpy(operand->steps, operand->strides, walk->axis_count * sizeof(int64_t));
        }
        if (operand->route != UNUSED && operand->route != BROADCAST) {
            operand->lane_step = operand->itemsize;
            operand->padded = reserve(&walk->workspace_bytes, walk->width * operand->itemsize);
        }
    }
}

void count_blocks(Walk *walk) {
    int64_t run = 1;
    walk->kept_blocks = walk->reduced_blocks = 1;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        walk->grid[axis] = divide_up(walk->shape[axis], walk->tile[axis]);
        *(is_reduced_axis(walk, axis) ? &walk->reduced_blocks : &walk->kept_blocks) *=
            walk->grid[axis];
        if (axis < walk->run_axes) run *= walk->tile[axis];
    }
    walk->single_run = run == walk->size && !walk->position_count && !walk->rows;
    walk->nanoseconds = walk->size * (element_nanoseconds(walk) +
                                      (walk->rows ? 0 : overhead(walk, walk->run_axes, run)));
}

void choose_walk(Walk *walk) {
    walk->run_axes = choose_run_axes(walk);
    for (int i = 0; i < walk->operand_count; i++)
        walk->operands[i].route = route_for(walk, i, walk->run_axes);
    choose_tile(walk);
    if (walk->reduced_axes) fit_tile_to_tree(walk);
    count_blocks(walk);
    lay_out_workspace(walk);
}
