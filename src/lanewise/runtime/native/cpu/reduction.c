#include "reduction.h"

#include "rows.h"

/* Enough slices in all to keep a large machine's threads busy and level. */
#define WANTED_SLICES 256
/* One thread joins the slices, so each total must stand for at least this many terms. */
#define TERMS_PER_TOTAL 64
/* A slice is at least this much work. */
#define SLICE_NANOSECONDS 10000.0
#define MAX_PARTIAL_BYTES (4 << 20)

/* Planning */

static int64_t slices_along(const CpuReduction *reduction, const Walk *walk) {
    return divide_up(walk->grid[reduction->axes[reduction->cut].axis],
                     INT64_C(1) << reduction->slice_levels);
}

/* Halves the slices, from the outermost axis inwards, for as long as that pays. */
static void choose_slices(CpuReduction *reduction, const Walk *walk) {
    CpuReduction trial = *reduction;
    int64_t outer = 1;
    for (trial.cut = reduction->axis_count - 1; trial.cut >= 0; trial.cut--) {
        const ReducedAxis *along = &reduction->axes[trial.cut];
        int64_t blocks = walk->grid[along->axis];
        for (trial.slice_levels = height_of(blocks); trial.slice_levels--;) {
            trial.slices = outer * slices_along(&trial, walk);
            double all = (double)trial.slices * walk->kept_blocks;
            if (reduction->slices * walk->kept_blocks >= WANTED_SLICES ||
                all * along->width * along->planes * TERMS_PER_TOTAL > walk->size ||
                all * along->entry_bytes > MAX_PARTIAL_BYTES ||
                all * SLICE_NANOSECONDS > walk->nanoseconds)
                return;
            *reduction = trial;
        }
        outer *= blocks;
    }
}

/* How many levels of the tree along a reduced axis a block's stages have combined themselves. */
static int folded_levels(const Walk *walk, int axis) {
    if (!walk->rows || !is_reduced_axis(walk, axis)) return 0;
    if (walk->rows->axis == axis) return height_of(walk->tile[axis]);
    return walk->rows->folds_across && axis == 1 ? height_of(lesser(walk->tile[1], RADIX)) : 0;
}

void plan_reduction(CpuReduction *reduction, Walk *walk) {
    size_t *workspace = &walk->workspace_bytes;
    int64_t box = tile_volume(walk), width = 1, sizes = 0, largest = 0;
    Reduced *end = reduction->outputs + reduction->output_count;
    for (Reduced *output = reduction->outputs; output < end; output++) {
        output->earlier_sizes = sizes;
        sizes += output->total_size;
        largest = greater(largest, output->total_size);
    }
    int64_t terms = folded_levels(walk, 0) ? box / walk->tile[0] : box;
    for (int i = 0; i < 2; i++)
        reduction->scratch[i] = reserve(workspace, terms * largest + FOLD_SLACK);
    reduction->term_count = 1;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        if (!is_reduced_axis(walk, axis)) {
            width *= walk->tile[axis];
            continue;
        }
        box /= walk->tile[axis];
        ReducedAxis *along = &reduction->axes[reduction->axis_count++];
        *along = (ReducedAxis){axis, width, box / width, reduction->height};
        along->block_height = reduction->height + height_of(walk->tile[axis]);
        along->term_height += folded_levels(walk, axis);
        /* No total is under four bytes, so every box is whole cache lines, with one to spare. */
        along->capacity = (divide_up(box, CACHE_LINE / 4) + 1) * (CACHE_LINE / 4);
        along->entry_bytes = along->capacity * sizes;
        int depth = height_of(walk->grid[axis]) + 1;
        along->stack = reserve(workspace, depth * along->entry_bytes + FOLD_SLACK);
        reduction->height += height_of(walk->shape[axis]);
        reduction->term_count *= walk->shape[axis];
    }
    int64_t padded = divide_up(box, reduction->finish_width) * reduction->finish_width;
    for (Reduced *output = reduction->outputs; output < end; output++) {
        output->accumulators = reserve(workspace, padded * output->total_size);
        output->results = reserve(workspace, padded * output->result_size);
    }
    reduction->finish_pointers = reserve(workspace, 2 * reduction->output_count * sizeof(char *));
    choose_slices(reduction, walk);
}

size_t partial_bytes(const CpuReduction *reduction, const Walk *walk) {
    if (reduction->slices == 1) return 0;
    return walk->kept_blocks * reduction->slices * reduction->axes[reduction->cut].entry_bytes;
}

/* Combining */

/* One thread's work on one block of results. */
typedef struct {
    const CpuReduction *reduction;
    Block *block;
    int64_t kept;
    const char *partials; /* the next slice's totals, when those are being joined */
} Task;

static char *entry_at(const Task *task, const ReducedAxis *along, int depth) {
    return task->block->workspace + along->stack + depth * along->entry_bytes;
}

static char *totals_at(const Task *task, const ReducedAxis *along, int depth,
                       const Reduced *output) {
    return entry_at(task, along, depth) + along->capacity * output->earlier_sizes;
}

/* What the first `axes` reduced axes have left: the block's terms, if that is none. */
static const char *reduced_so_far(const Task *task, int axes, const Reduced *output) {
    if (axes) return totals_at(task, &task->reduction->axes[axes - 1], 0, output);
    return task->block->workspace + task->block->launch->walk->operands[output->operand].buffer;
}

static void push_block(const Task *task, int level, int64_t index, int depth) {
    const CpuReduction *reduction = task->reduction;
    const ReducedAxis *along = &reduction->axes[level];
    const Walk *walk = task->block->launch->walk;
    char *workspace = task->block->workspace;
    char *scratch[] = {workspace + reduction->scratch[0], workspace + reduction->scratch[1]};
    int64_t tile = walk->tile[along->axis];
    int64_t length = lesser(tile, walk->shape[along->axis] - index * tile);
    int folded = folded_levels(walk, along->axis);
    length = ((length - 1) >> folded) + 1;
    tile = ((tile - 1) >> folded) + 1;
    for (int i = 0; i < reduction->output_count; i++) {
        const Reduced *output = &reduction->outputs[i];
        Terms terms = {reduced_so_far(task, level, output), along->planes, length,
                       along->width, tile, along->term_height};
        fold(&output->combiner, totals_at(task, along, depth, output), along->block_height, terms,
             scratch);
    }
}

/* Combines the entry at `depth` with the one above it. */
static void merge_entries(const Task *task, const ReducedAxis *along, int depth, int *heights) {
    for (int i = 0; i < task->reduction->output_count; i++) {
        const Reduced *output = &task->reduction->outputs[i];
        merge(&output->combiner, totals_at(task, along, depth, output), heights[depth],
              totals_at(task, along, depth + 1, output), heights[depth + 1],
              along->width * along->planes);
    }
    heights[depth]++;
}

static bool reduce_axes(Task *task, int count, int64_t outer);

/* Leaves the totals of 2^levels blocks along a reduced axis, or as many as there are, at the bottom
   of its stack. `outer` is the block's index among the later reduced axes. */
static bool reduce_along(Task *task, int level, int64_t outer, int64_t first, int levels) {
    const CpuReduction *reduction = task->reduction;
    const ReducedAxis *along = &reduction->axes[level];
    const int64_t *grid = task->block->launch->walk->grid;
    bool joining = task->partials && level == reduction->cut;
    int step = joining ? reduction->slice_levels : 0, depth = 0, heights[64];
    int64_t end = lesser(first + (INT64_C(1) << levels), grid[along->axis]);
    for (int64_t index = first; index < end; index += INT64_C(1) << step) {
        if (joining) {
            memcpy(entry_at(task, along, depth), task->partials, along->entry_bytes);
            task->partials += along->entry_bytes;
        } else {
            if (!reduce_axes(task, level, outer * grid[along->axis] + index)) return false;
            push_block(task, level, index, depth);
        }
        heights[depth++] = along->block_height + step;
        while (depth > 1 && heights[depth - 2] == heights[depth - 1])
            merge_entries(task, along, --depth - 1, heights);
    }
    while (depth > 1) merge_entries(task, along, --depth - 1, heights);
    for (int i = 0; i < reduction->output_count; i++) {
        const Reduced *output = &reduction->outputs[i];
        raise_height(&output->combiner, totals_at(task, along, 0, output),
                     along->width * along->planes, heights[0],
                     along->block_height + levels);
    }
    return true;
}

/* Reduces along the whole of the first few reduced axes, or with none computes a block. */
static bool reduce_axes(Task *task, int count, int64_t outer) {
    if (!count) {
        locate_block(task->block, task->kept, outer);
        return compute_block(task->block);
    }
    int64_t blocks = task->block->launch->walk->grid[task->reduction->axes[count - 1].axis];
    return reduce_along(task, count - 1, outer, 0, height_of(blocks));
}

/* Finishing */

static void store_results(const Reduced *output, const Block *block) {
    const Walk *walk = block->launch->walk;
    int64_t strides[MAX_AXES], extent[MAX_AXES], stride = output->result_size;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        extent[axis] = is_reduced_axis(walk, axis) ? 1 : block->extent[axis];
        strides[axis] = stride;
        if (!is_reduced_axis(walk, axis)) stride *= walk->tile[axis];
    }
    Box box;
    make_box(&box, walk->axis_count, extent, walk->operands[output->operand].strides, strides);
    copy_from_buffer(block_origin(block, output->operand), block->workspace + output->results, &box,
                     output->result_size);
}

static void finish(const Task *task) {
    const CpuReduction *reduction = task->reduction;
    const Block *block = task->block;
    const Walk *walk = block->launch->walk;
    int64_t count = 1;
    for (int axis = 0; axis < walk->axis_count; axis++)
        if (!is_reduced_axis(walk, axis)) count *= walk->tile[axis];
    int64_t padded = (count + reduction->finish_width - 1) & -reduction->finish_width;
    char **pointers = (char **)(block->workspace + reduction->finish_pointers);
    for (int i = 0; i < reduction->output_count; i++) {
        const Reduced *output = &reduction->outputs[i];
        pointers[i] = block->workspace + output->accumulators;
        pointers[reduction->output_count + i] = block->workspace + output->results;
        copy_accumulators(&output->combiner, pointers[i],
                          reduced_so_far(task, reduction->axis_count, output),
                          count, reduction->height);
        memset(pointers[i] + count * output->total_size, 0, (padded - count) * output->total_size);
    }
    uint64_t uniform;
    memcpy(&uniform, &reduction->term_count, sizeof uniform);
    reduction->finish(pointers, padded, &uniform, block->watch);
    for (int i = 0; i < reduction->output_count; i++) store_results(&reduction->outputs[i], block);
}

/* Reduces along all the axes, and writes one block of results. */
static bool reduce_whole(Task *task) {
    if (task->partials) locate_block(task->block, task->kept, 0);
    if (!reduce_axes(task, task->reduction->axis_count, 0)) return false;
    finish(task);
    return true;
}

bool reduce_slice(const CpuReduction *reduction, Block *block, int64_t index, char *partials) {
    if (reduction->slices == 1) return reduce_whole(&(Task){reduction, block, index});
    Task task = {reduction, block, index / reduction->slices};
    const ReducedAxis *along = &reduction->axes[reduction->cut];
    int64_t slice = index % reduction->slices, count = slices_along(reduction, block->launch->walk);
    int levels = reduction->slice_levels;
    if (!reduce_along(&task, reduction->cut, slice / count, slice % count << levels, levels))
        return false;
    memcpy(partials + index * along->entry_bytes, entry_at(&task, along, 0), along->entry_bytes);
    return true;
}

void join_slices(const CpuReduction *reduction, Block *block, const char *partials) {
    Task task = {reduction, block, 0, partials};
    for (; task.kept < block->launch->walk->kept_blocks; task.kept++) reduce_whole(&task);
}
