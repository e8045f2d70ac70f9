#include "reduction.h"

/* Enough slices in all to keep a large machine's threads busy and level. */
#define WANTED_SLICES 256
/* One thread joins the slices, so each total must stand for at least this many terms. */
#define TERMS_PER_TOTAL 128
/* A slice is at least this much work. */
#define SLICE_NANOSECONDS 10000.0
#define MAX_PARTIAL_BYTES (1 << 20)

static int64_t choose_slices(const CpuSums *reduction, const Walk *walk) {
    int64_t slices = lesser(divide_up(WANTED_SLICES, walk->kept_blocks), walk->summed_blocks);
    slices = lesser(slices, (int64_t)(reduction->term_count / TERMS_PER_TOTAL));
    slices = lesser(slices, MAX_PARTIAL_BYTES / reduction->slice_bytes / walk->kept_blocks);
    double affordable = walk->nanoseconds / walk->kept_blocks / SLICE_NANOSECONDS;
    return greater(affordable < slices ? (int64_t)affordable : slices, 1);
}

void plan_reduction(CpuSums *reduction, Walk *walk) {
    int64_t results = 1;
    reduction->term_count = 1;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        if (is_summed_axis(walk, axis))
            reduction->term_count *= walk->shape[axis];
        else
            results *= walk->tile[axis];
    }
    int64_t padded = divide_up(results, reduction->finish_width) * reduction->finish_width;
    size_t *workspace = &walk->workspace_bytes;
    for (Sum *sum = reduction->sums; sum < reduction->sums + reduction->sum_count; sum++) {
        sum->totals.capacity = results * sum->totals.parts;
        sum->place = reserve(&reduction->slice_bytes, totals_bytes(&sum->totals));
        sum->rounded = reserve(workspace, padded * walk->operands[sum->operand].itemsize);
        sum->results = reserve(workspace, padded * sum->result_size);
    }
    reduction->totals = reserve(workspace, reduction->slice_bytes);
    reduction->finish_pointers = reserve(workspace, 2 * reduction->sum_count * sizeof(char *));
    reduction->slices = choose_slices(reduction, walk);
}

size_t partial_bytes(const CpuSums *reduction, const Walk *walk) {
    if (reduction->slices == 1) return 0;
    return walk->kept_blocks * reduction->slices * reduction->slice_bytes;
}

/* The strides of a packed box of the block's results, 0 along summed axes. Returns their count. */
static int64_t result_strides(const Block *block, int64_t itemsize, int64_t *strides) {
    const Walk *walk = block->launch->walk;
    int64_t count = 1;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        strides[axis] = is_summed_axis(walk, axis) ? 0 : count * itemsize;
        if (strides[axis]) count *= block->extent[axis];
    }
    return count;
}

static void add_block(const Sum *sum, const Block *block, char *totals) {
    const Walk *walk = block->launch->walk;
    const Operand *operand = &walk->operands[sum->operand];
    int64_t strides[MAX_AXES];
    Box box;
    result_strides(block, sum->totals.parts * TOTAL_BYTES, strides);
    make_box(&box, walk->axis_count, block->extent, strides, operand->steps);
    add_terms(&sum->totals, totals + sum->place, block->workspace + operand->buffer, &box);
}

static void store_results(const Sum *sum, const Block *block) {
    const Walk *walk = block->launch->walk;
    int64_t strides[MAX_AXES], extent[MAX_AXES];
    Box box;
    result_strides(block, sum->result_size, strides);
    for (int axis = 0; axis < walk->axis_count; axis++)
        extent[axis] = is_summed_axis(walk, axis) ? 1 : block->extent[axis];
    make_box(&box, walk->axis_count, extent, walk->operands[sum->operand].strides, strides);
    copy_from_buffer(block_origin(block, sum->operand), block->workspace + sum->results, &box,
                     sum->result_size);
}

static void finish(const CpuSums *reduction, const Block *block, const char *totals) {
    int64_t strides[MAX_AXES], count = result_strides(block, 1, strides);
    int64_t padded = (count + reduction->finish_width - 1) & -reduction->finish_width;
    char **pointers = (char **)(block->workspace + reduction->finish_pointers);
    for (int i = 0; i < reduction->sum_count; i++) {
        const Sum *sum = &reduction->sums[i];
        int itemsize = block->launch->walk->operands[sum->operand].itemsize;
        pointers[i] = block->workspace + sum->rounded;
        pointers[reduction->sum_count + i] = block->workspace + sum->results;
        round_totals(&sum->totals, pointers[i], totals + sum->place, count);
        memset(pointers[i] + count * itemsize, 0, (padded - count) * itemsize);
    }
    uint64_t uniform;
    memcpy(&uniform, &reduction->term_count, sizeof uniform);
    reduction->finish(pointers, padded, &uniform, block->watch);
    for (int i = 0; i < reduction->sum_count; i++) store_results(&reduction->sums[i], block);
}

bool sum_slice(const CpuSums *reduction, Block *block, int64_t index, char *partials) {
    int64_t kept = index / reduction->slices, slice = index % reduction->slices;
    int64_t blocks = block->launch->walk->summed_blocks;
    char *totals = reduction->slices > 1 ? partials + index * reduction->slice_bytes
                                         : block->workspace + reduction->totals;
    memset(totals, 0, reduction->slice_bytes);
    int64_t end = blocks * (slice + 1) / reduction->slices;
    for (int64_t summed = blocks * slice / reduction->slices; summed < end; summed++) {
        locate_block(block, kept, summed);
        if (!compute_block(block)) return false;
        for (int i = 0; i < reduction->sum_count; i++)
            add_block(&reduction->sums[i], block, totals);
    }
    if (reduction->slices == 1) finish(reduction, block, totals);
    return true;
}

void join_slices(const CpuSums *reduction, Block *block, char *partials) {
    for (int64_t kept = 0; kept < block->launch->walk->kept_blocks; kept++) {
        char *totals = partials + kept * reduction->slices * reduction->slice_bytes;
        for (int64_t slice = 1; slice < reduction->slices; slice++)
            for (Sum *sum = reduction->sums; sum < reduction->sums + reduction->sum_count; sum++)
                add_totals(&sum->totals, totals + sum->place,
                           totals + slice * reduction->slice_bytes + sum->place);
        locate_block(block, kept, 0);
        finish(reduction, block, totals);
    }
}
