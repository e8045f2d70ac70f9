#include "rows.h"

/* Planning */

static void read_routes(Walk *walk, const char *letters) {
    for (int i = 0; i < walk->operand_count; i++) {
        Operand *operand = &walk->operands[i];
        if (operand->route != DIRECT) continue;
        operand->route = strchr("rs", letters[i])   ? STAGED
                         : strchr("bp", letters[i]) ? BROADCAST
                                                    : DIRECT;
    }
}

static int read_description(Rows *rows, Walk *walk, PyObject *description) {
    PyObject *stages, *totals, *temporaries;
    const char *routes;
    Py_ssize_t route_count;
    if (!PyArg_ParseTuple(description, "iLLLps#O!O!O!:CpuPlan", &rows->axis, &rows->length,
                          &rows->count, &rows->row_width, &rows->folds_across, &routes,
                          &route_count, &PyTuple_Type, &stages, &PyTuple_Type, &totals,
                          &PyTuple_Type, &temporaries))
        return -1;
    if (walk->axis_count < 2 || route_count != walk->operand_count) {
        PyErr_SetString(PyExc_ValueError, "the rows are not the layout's");
        return -1;
    }
    rows->stage_count = (int)PyTuple_GET_SIZE(stages);
    rows->total_count = (int)PyTuple_GET_SIZE(totals);
    rows->temporary_count = (int)PyTuple_GET_SIZE(temporaries);
    rows->stages =
        PyMem_Calloc(1, rows->stage_count * sizeof(Stage) + rows->total_count * sizeof(RowTotal) +
                            rows->temporary_count * sizeof(Temporary));
    if (!rows->stages) {
        PyErr_NoMemory();
        return -1;
    }
    rows->totals = (RowTotal *)(rows->stages + rows->stage_count);
    rows->temporaries = (Temporary *)(rows->totals + rows->total_count);
    for (int i = 0; i < rows->stage_count; i++) {
        Stage *stage = &rows->stages[i];
        unsigned long long loop;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(stages, i), "Kpi", &loop, &stage->per_row,
                              &stage->total_count))
            return -1;
        stage->loop = (StageLoop)(uintptr_t)loop;
    }
    for (int i = 0; i < rows->total_count; i++) {
        RowTotal *total = &rows->totals[i];
        Terms *terms = &total->terms;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(totals, i), "iii(LLLi)O&", &total->terms_slot,
                              &total->slot, &total->itemsize, &terms->length, &terms->width,
                              &terms->room, &terms->height, read_combiner, &total->combiner))
            return -1;
    }
    for (int i = 0; i < rows->temporary_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(temporaries, i), "LL", &rows->temporaries[i].step,
                              &rows->temporaries[i].bytes))
            return -1;
    read_routes(walk, routes);
    return 0;
}

static bool is_per_row(const Rows *rows, const Operand *operand) {
    return !operand->strides[rows->axis];
}

/* Even a direct operand has a buffer, for the blocks that cannot use it where it lies. */
static void lay_out_buffer(const Rows *rows, Walk *walk, Operand *operand) {
    bool only_pads = operand->route == DIRECT && operand < walk->operands + walk->input_count;
    int64_t run = greater(only_pads ? 0 : walk->tile[0], walk->width) * operand->itemsize, bytes;
    if (is_per_row(rows, operand) && operand->route == REDUCED) {
        bytes = rows->count * sizeof(double) + FOLD_SLACK;
    } else if (is_per_row(rows, operand)) {
        operand->steps[1 - rows->axis] = operand->itemsize;
        bytes = greater(rows->count, rows->row_width) * operand->itemsize;
    } else if (operand->route == REDUCED) {
        operand->steps[0] = operand->itemsize;
        operand->steps[1] = walk->tile[0] * operand->itemsize;
        int64_t runs = divide_up(walk->tile[1], rows->folds_across ? RADIX : 1);
        bytes = (runs - 1) * operand->steps[1] + run + FOLD_SLACK;
    } else {
        /* An odd number of cache lines spreads the runs over the cache's sets. */
        int64_t pitch = (divide_up(run + BUFFER_SLACK, CACHE_LINE) | 1) * CACHE_LINE;
        operand->steps[0] = operand->itemsize;
        operand->steps[1] = operand->strides[1] ? pitch : 0;
        bytes = operand->strides[1] ? walk->tile[1] * pitch : pitch;
    }
    operand->buffer = reserve(&walk->workspace_bytes, bytes);
}

int plan_rows(Rows *rows, Walk *walk, PyObject *description) {
    if (read_description(rows, walk, description) < 0) return -1;
    for (int axis = 0; axis < walk->axis_count; axis++) walk->tile[axis] = 1;
    walk->tile[rows->axis] = rows->length;
    walk->tile[1 - rows->axis] = rows->count;
    walk->rows = rows;
    walk->run_axes = 1;
    count_blocks(walk);
    size_t *workspace = &walk->workspace_bytes, slots = walk->operand_count + rows->temporary_count;
    reserve(workspace, POINTERS_PER_OPERAND * walk->operand_count * sizeof(char *));
    rows->pointers = reserve(workspace, slots * sizeof(char *));
    rows->steps = reserve(workspace, slots * sizeof(int64_t));
    for (Operand *each = walk->operands; each < walk->operands + walk->operand_count; each++)
        if (each->route != UNUSED && each->route != BROADCAST) lay_out_buffer(rows, walk, each);
    for (int i = 0; i < rows->temporary_count; i++)
        rows->temporaries[i].buffer = reserve(workspace, rows->temporaries[i].bytes + FOLD_SLACK);
    int64_t terms = 0;
    for (const RowTotal *total = rows->totals; total < rows->totals + rows->total_count; total++)
        terms = greater(terms, rows->temporaries[total->terms_slot - walk->operand_count].bytes);
    for (int i = 0; i < 2; i++) rows->scratch[i] = reserve(workspace, terms + FOLD_SLACK);
    return 0;
}

/* Running */

/* Spare lanes get a real element, since a kernel's loop need not end on any other. */
static void pad_runs(char *buffer, int64_t length, int64_t width, int itemsize, int64_t runs,
                     int64_t step) {
    for (int64_t i = 0; length < width && i < runs; i++)
        pad_buffer(buffer + i * step, length, width, itemsize);
}

static bool is_buffered(const Block *block, int index) {
    const Walk *walk = block->launch->walk;
    const Operand *operand = &walk->operands[index];
    if (operand->route != DIRECT) return operand->route == STAGED || operand->route == REDUCED;
    if (operand->is_position) return false;
    if (block->extent[0] < walk->width) return true;
    /* A run's last step computes some elements again, from inputs that must still be there. */
    return index >= walk->input_count && block->launch->in_place && block->extent[0] % walk->width;
}

static void open_slots(const Rows *rows, const Block *block, char **pointers, int64_t *steps) {
    const Walk *walk = block->launch->walk;
    char **origins = block_origins(block);
    for (int i = 0; i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        char *origin = block_origin(block, i), *buffer = block->workspace + operand->buffer;
        bool buffered = is_buffered(block, i);
        if (buffered && i < walk->input_count && !(block->same_extent && origins[i] == origin)) {
            stage_input(block, operand, origin);
            if (is_per_row(rows, operand))
                pad_runs(buffer, block->extent[1 - rows->axis], rows->row_width, operand->itemsize,
                         1, 0);
            else
                pad_runs(buffer, block->extent[0], walk->width, operand->itemsize,
                         operand->steps[1] ? block->extent[1] : 1, operand->steps[1]);
        }
        origins[i] = origin;
        pointers[i] = buffered ? buffer : origin;
        steps[i] = buffered ? operand->steps[1] : operand->strides[1];
    }
    for (int i = 0; i < rows->temporary_count; i++) {
        pointers[walk->operand_count + i] = block->workspace + rows->temporaries[i].buffer;
        steps[walk->operand_count + i] = rows->temporaries[i].step;
    }
}

static void find_total(const Rows *rows, const RowTotal *total, const Block *block,
                       char *const *pointers) {
    char *scratch[] = {block->workspace + rows->scratch[0], block->workspace + rows->scratch[1]};
    int64_t count = block->extent[1 - rows->axis];
    Terms terms = total->terms;
    terms.values = pointers[total->terms_slot];
    terms.planes = rows->axis ? 1 : count;
    terms.length = lesser(terms.length, ((block->extent[rows->axis] - 1) >> terms.height) + 1);
    fold(&total->combiner, pointers[total->slot], height_of(rows->length), terms, scratch);
    pad_runs(pointers[total->slot], count, rows->row_width, total->itemsize, 1, 0);
}

void compute_rows(const Rows *rows, const Block *block) {
    const Walk *walk = block->launch->walk;
    char **pointers = (char **)(block->workspace + rows->pointers);
    int64_t *steps = (int64_t *)(block->workspace + rows->steps);
    open_slots(rows, block, pointers, steps);
    int64_t count = greater(block->extent[1 - rows->axis], rows->row_width);
    int64_t run = rows->axis ? count : block->extent[0];
    const RowTotal *total = rows->totals;
    for (const Stage *stage = rows->stages; stage < rows->stages + rows->stage_count; stage++) {
        stage->loop(pointers, steps, stage->per_row ? count : run,
                    stage->per_row ? 1 : block->extent[1], block->launch->uniforms, block->watch);
        for (int i = 0; i < stage->total_count; i++) find_total(rows, total++, block, pointers);
    }
    for (int i = walk->input_count; i < walk->operand_count; i++)
        if (walk->operands[i].route != REDUCED && is_buffered(block, i))
            unstage_output(block, &walk->operands[i], block_origins(block)[i]);
}
