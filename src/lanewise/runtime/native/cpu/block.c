#include "block.h"

#include "../caller.h"
#include "rows.h"

/* A block counts as this many iterations of a generated loop, so polls are under 1 ms apart. */
#define BLOCK_ITERATIONS (WATCH_BUDGET / 32)

/* In a tile, the first lines of a run are asked for early; the processor then follows on. */
#define RUNS_AHEAD 4
#define PREFETCH_BYTES (4 * CACHE_LINE)

/* The arrays of pointers at the start of the workspace. */
enum { RUN_START, RUN_END, ORIGIN };

static char **pointers_at(const Walk *walk, char *workspace, int which) {
    return (char **)workspace + which * walk->operand_count;
}

bool runs_in_place(const Walk *walk, char *const *pointers) {
    for (int output = walk->input_count; output < walk->operand_count; output++)
        for (int input = 0; input < walk->input_count; input++)
            if (pointers[input] == pointers[output]) return true;
    return false;
}

/* Runs */

/* The last `count` elements of a run, fewer than a step, go through buffers a whole step long. */
static void compute_padded(const CpuRun *launch, char *const *run, int64_t first, int64_t count,
                           char *workspace, Watch *watch) {
    const Walk *walk = launch->walk;
    char **padded = pointers_at(walk, workspace, RUN_END);
    for (int i = 0; i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        padded[i] = operand->lane_step ? workspace + operand->padded : run[i];
        if (operand->is_position && operand->route == DIRECT)
            padded[i] = run[i] + first * operand->itemsize;
        else if (operand->lane_step && i < walk->input_count)
            copy_padded(padded[i], run[i] + first * operand->itemsize, count, walk->width,
                        operand->itemsize);
    }
    launch->loop(padded, walk->position_count ? count : walk->width, launch->uniforms, watch);
    for (int i = walk->input_count; i < walk->operand_count; i++) {
        int itemsize = walk->operands[i].itemsize;
        memcpy(run[i] + first * itemsize, padded[i], count * itemsize);
    }
}

static inline void compute_run(const CpuRun *launch, char *const *run, int64_t length,
                               char *workspace, Watch *watch) {
    const Walk *walk = launch->walk;
    int64_t whole = length & -walk->width;
    if (whole) launch->loop(run, whole, launch->uniforms, watch);
    if (whole == length) return;
    if (!whole || launch->in_place) {
        compute_padded(launch, run, whole, length - whole, workspace, watch);
        return;
    }
    /* One more step, which ends with the run and computes some elements again. */
    char **last = pointers_at(walk, workspace, RUN_END);
    for (int i = 0; i < walk->operand_count; i++)
        last[i] = run[i] + (length - walk->width) * walk->operands[i].lane_step;
    launch->loop(last, walk->width, launch->uniforms, watch);
}

void compute_single_run(const CpuRun *launch, char *workspace, Watch *watch) {
    compute_run(launch, launch->pointers, launch->walk->size, workspace, watch);
}

static inline void advance(const Walk *walk, char **run, int axis, int64_t count) {
    for (int i = 0; i < walk->operand_count; i++) run[i] += count * walk->operands[i].steps[axis];
}

static inline void prefetch_run(const Walk *walk, char *const *run, int64_t length, int axis) {
    for (int i = 0; i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        if (operand->route != DIRECT) continue;
        const char *ahead = run[i] + RUNS_AHEAD * operand->steps[axis];
        int64_t bytes = lesser(length * operand->itemsize, PREFETCH_BYTES);
        for (int64_t done = 0; done < bytes; done += CACHE_LINE) __builtin_prefetch(ahead + done);
    }
}

/* All the runs along `axis` and the axes inside it. Leaves `run` as it found it. */
static void compute_runs(const Block *block, char **run, int64_t length, int axis) {
    const Walk *walk = block->launch->walk;
    while (axis > walk->run_axes && block->extent[axis] == 1) axis--;
    int64_t count = axis < walk->run_axes ? 1 : block->extent[axis];
    for (int64_t i = 0; i < count; i++) {
        if (i) advance(walk, run, axis, 1);
        if (walk->tiled && axis == walk->run_axes && i + RUNS_AHEAD < count)
            prefetch_run(walk, run, length, axis);
        if (axis > walk->run_axes)
            compute_runs(block, run, length, axis - 1);
        else
            compute_run(block->launch, run, length, block->workspace, block->watch);
    }
    if (count > 1) advance(walk, run, axis, 1 - count);
}

/* Blocks */

void open_block(Block *block, const CpuRun *launch, char *workspace, Watch *watch) {
    block->launch = launch;
    block->workspace = workspace;
    block->watch = watch;
    for (int axis = 0; axis < launch->walk->axis_count; axis++) block->extent[axis] = 0;
}

void locate_block(Block *block, int64_t kept, int64_t reduced) {
    const Walk *walk = block->launch->walk;
    block->same_extent = true;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        int64_t *rest = is_reduced_axis(walk, axis) ? &reduced : &kept;
        int64_t count = walk->grid[axis];
        int64_t outer = count == 1 ? *rest : *rest < count ? 0 : *rest / count;
        int64_t start = (*rest - outer * count) * walk->tile[axis];
        int64_t extent = lesser(walk->tile[axis], walk->shape[axis] - start);
        block->same_extent &= extent == block->extent[axis];
        block->start[axis] = start;
        block->extent[axis] = extent;
        *rest = outer;
    }
}

static void swap_buffer(const Block *block, const Operand *operand) {
    int64_t bytes = operand->itemsize;
    for (int axis = 0; axis < block->launch->walk->axis_count; axis++)
        bytes += (block->extent[axis] - 1) * operand->steps[axis];
    swap_bytes(block->workspace + operand->buffer, bytes, operand->part_size);
}

static void fill_positions(char *buffer, const char *origin, const Box *box) {
    BoxAxis row = box->axes[0], column = box->axes[1];
    int64_t step = row.from / (int64_t)sizeof(int64_t);
    PlaneCursor plane;
    first_plane(box, &plane);
    do {
        for (int64_t j = 0; j < column.length; j++) {
            char *to = buffer + plane.to + j * column.to;
            int64_t position = position_at(origin + plane.from + j * column.from);
            for (int64_t i = 0; i < row.length; i++, position += step)
                memcpy(to + i * row.to, &position, sizeof position);
        }
    } while (next_plane(box, &plane));
}

/* Along an axis where a buffer has no step, it holds one element. */
static void buffer_box(Box *box, const Block *block, const Operand *operand, const int64_t *to,
                       const int64_t *from) {
    int64_t extent[MAX_AXES];
    int axis_count = block->launch->walk->axis_count;
    for (int axis = 0; axis < axis_count; axis++)
        extent[axis] = operand->steps[axis] ? block->extent[axis] : 1;
    make_box(box, axis_count, extent, to, from);
}

void stage_input(const Block *block, const Operand *operand, const char *origin) {
    Box box;
    buffer_box(&box, block, operand, operand->steps, operand->strides);
    if (operand->is_position)
        fill_positions(block->workspace + operand->buffer, origin, &box);
    else
        copy_to_buffer(block->workspace + operand->buffer, origin, &box, operand->itemsize);
    if (operand->swapped) swap_buffer(block, operand);
}

void unstage_output(const Block *block, const Operand *operand, char *origin) {
    Box box;
    buffer_box(&box, block, operand, operand->strides, operand->steps);
    if (operand->swapped) swap_buffer(block, operand);
    copy_from_buffer(origin, block->workspace + operand->buffer, &box, operand->itemsize);
}

/* How many outputs from `first` on are fields of the same records, as a cross product's are. */
static int count_fields(const Walk *walk, const Operand *first, char *const *origins) {
    int count = 1;
    for (const Operand *next = first + 1; next < walk->operands + walk->operand_count; next++) {
        if (next->route != STAGED || next->itemsize != first->itemsize ||
            origins[count] != origins[0] + count * first->itemsize ||
            memcmp(next->strides, first->strides, walk->axis_count * sizeof(int64_t)))
            break;
        count++;
    }
    return count;
}

/* Fields are written together, in whole vectors. Returns how many outputs that dealt with. */
static int unstage_outputs(const Block *block, const Operand *first, char *const *origins) {
    const Walk *walk = block->launch->walk;
    Box box;
    make_box(&box, walk->axis_count, block->extent, first->strides, first->steps);
    int count = box.axis_count ? count_fields(walk, first, origins) : 1;
    /* Alike as they are, their buffers are evenly spaced. A box that fits in memory has axes to
       spare. */
    if (count > 1)
        box.axes[box.axis_count++] =
            (BoxAxis){count, first->itemsize, first[1].buffer - first->buffer};
    for (int i = 0; i < count; i++)
        if (first[i].swapped) swap_buffer(block, &first[i]);
    copy_from_buffer(origins[0], block->workspace + first->buffer, &box, first->itemsize);
    return count;
}

char **block_origins(const Block *block) {
    return pointers_at(block->launch->walk, block->workspace, ORIGIN);
}

static void compute_elements(const Block *block) {
    const Walk *walk = block->launch->walk;
    char **run = pointers_at(walk, block->workspace, RUN_START);
    char **origins = block_origins(block);
    for (int i = 0; i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        char *origin = block_origin(block, i);
        bool buffered = operand->route == STAGED || operand->route == REDUCED;
        /* A pattern that repeats from block to block is staged once. */
        if (buffered && i < walk->input_count && !(block->same_extent && origins[i] == origin))
            stage_input(block, operand, origin);
        origins[i] = origin;
        run[i] = buffered ? block->workspace + operand->buffer : origin;
    }
    int64_t length = 1;
    for (int axis = 0; axis < walk->run_axes; axis++) length *= block->extent[axis];
    compute_runs(block, run, length, walk->axis_count - 1);
    for (int i = walk->input_count; i < walk->operand_count;)
        i += walk->operands[i].route == STAGED
                 ? unstage_outputs(block, &walk->operands[i], origins + i)
                 : 1;
}

bool compute_block(Block *block) {
    if (block->launch->walk->rows)
        compute_rows(block->launch->walk->rows, block);
    else
        compute_elements(block);
    Watch *watch = block->watch;
    return (watch->budget -= BLOCK_ITERATIONS) > 0 || !watch->poll(watch);
}
