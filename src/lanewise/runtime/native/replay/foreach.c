/* Replays `Kernel.foreach`: each entry is looked up as a call, and all run as one batch. */
#include "replay.h"

#include <stdlib.h>

/* The memory of one array. */
typedef struct {
    uintptr_t low, high, width, period;
    Py_ssize_t entry;
    bool is_written;
} Span;

typedef struct {
    Py_ssize_t count;
    PyObject *values[MAX_VALUES], *outs[MAX_OUTS]; /* owned: a tuple for each list, else NULL */
    Context context;
    Replay **replays; /* owned */
    Plan **plans;     /* of the entries that have elements */
    Feed *calls;      /* one for each entry, then room for one for each of those plans */
    Span *spans;
    Py_ssize_t span_count;
    PyObject *columns; /* owned: a tuple that holds a list of arrays for each output */
    PyObject *scratch; /* owned: the array that holds the entries' scratch memory, or NULL */
} Batch;

/* Copies a list, which another thread might change while the GIL is released. */
static Outcome take_list(Batch *batch, PyObject *list, PyObject **items) {
    if (!(*items = PySequence_Tuple(list))) return FAILED;
    Py_ssize_t count = PyTuple_GET_SIZE(*items);
    if (count == 0 || (batch->count && count != batch->count)) return DECLINED;
    batch->count = count;
    return DONE;
}

static bool is_list(PyObject *value) {
    if (PyList_CheckExact(value)) return true;
    return PyTuple_CheckExact(value) && PyTuple_GET_SIZE(value) &&
           library_of(Py_TYPE(PyTuple_GET_ITEM(value, 0)));
}

static Outcome take_lists(Batch *batch, const Request *lists) {
    Outcome outcome = DONE;
    for (int i = 0; i < lists->value_count && outcome == DONE; i++)
        if (!(lists->static_mask >> i & 1) && is_list(lists->values[i]))
            outcome = take_list(batch, lists->values[i], &batch->values[i]);
    for (int i = 0; i < lists->out_count && outcome == DONE; i++)
        outcome =
            is_list(lists->outs[i]) ? take_list(batch, lists->outs[i], &batch->outs[i]) : DECLINED;
    if (outcome != DONE) return outcome;
    if (!batch->count) return DECLINED;
    batch->replays = PyMem_Calloc(batch->count, sizeof(Replay *));
    batch->plans = PyMem_Calloc(batch->count, sizeof(Plan *));
    batch->calls = PyMem_Calloc(2 * batch->count, sizeof(Feed));
    batch->spans = PyMem_New(Span, batch->count * (lists->value_count + lists->out_count));
    if (batch->replays && batch->plans && batch->calls && batch->spans) return DONE;
    return PyErr_NoMemory(), FAILED;
}

static void add_spans(Batch *batch, Py_ssize_t entry, const Request *request,
                      const Reading *reading) {
    int total = request->value_count + request->out_count;
    const Argument *outs = reading->arguments + request->value_count;
    for (int i = 0; i < total; i++) {
        const Argument *argument = &reading->arguments[i];
        bool is_written = i >= request->value_count, is_covered = false;
        if (argument->role != ARRAY || argument->low == argument->high) continue;
        for (int j = 0; j < request->out_count && !is_written; j++)
            is_covered |= outs[j].role == ARRAY && request->outs[j] == request->values[i];
        if (!is_covered)
            batch->spans[batch->span_count++] =
                (Span){argument->low, argument->high, argument->width, argument->period, entry,
                       is_written};
    }
}

static Outcome read_entry(Replayer *replayer, Batch *batch, Py_ssize_t entry, Request *request) {
    for (int i = 0; i < request->value_count; i++)
        if (batch->values[i]) request->values[i] = PyTuple_GET_ITEM(batch->values[i], entry);
    for (int i = 0; i < request->out_count; i++)
        request->outs[i] = PyTuple_GET_ITEM(batch->outs[i], entry);
    Reading reading;
    Outcome outcome = read_request(request, &batch->context, &reading);
    if (outcome == DONE) outcome = find_replay(replayer, request, &reading, &batch->replays[entry]);
    if (outcome == FAILED && PyErr_ExceptionMatches(PyExc_Exception))
        return PyErr_Clear(), DECLINED; /* Python raises it again, naming the entry */
    if (outcome != DONE) return outcome;

    const Replay *replay = batch->replays[entry], *first = batch->replays[0];
    const Plan *plan = replay->plan;
    if (replay->part_count || replay->output_count != first->output_count ||
        replay->returns_tuple != first->returns_tuple)
        return DECLINED;
    uint64_t *words = PyMem_New(uint64_t, plan->pointer_count + plan->number_count);
    if (!words) return PyErr_NoMemory(), FAILED;
    uint64_t *numbers = words + plan->pointer_count;
    batch->calls[entry] = (Feed){.pointers = (char **)words, .numbers = numbers, .holds_gil = true};
    feed_replay(replay, request, &reading, (char **)words, numbers);
    if (request->out_count) add_spans(batch, entry, request, &reading);
    return DONE;
}

static int compare_spans(const void *first, const void *second) {
    uintptr_t a = ((const Span *)first)->low, b = ((const Span *)second)->low;
    return (a > b) - (a < b);
}

/* Takes addresses modulo the spans' common period, which parts the columns of a matrix. Returns
   false if they have none, or if one would wrap round. */
static bool fold(Span *spans, Py_ssize_t count) {
    uintptr_t period = 0, start = spans->low;
    for (Py_ssize_t i = 0; i < count; i++) period = common_divisor(period, spans[i].period);
    for (Span *span = spans; period && span < spans + count; span++) {
        span->low = (span->low - start) % period;
        span->high = span->low + span->width;
        if (span->high > period) return false;
    }
    return period != 0;
}

/* Whether no run of touching spans holds both a written array and arrays of two entries. */
static bool are_apart(Span *spans, Py_ssize_t count, bool may_fold) {
    qsort(spans, count, sizeof(Span), compare_spans);
    for (Span *first = spans, *next; first < spans + count; first = next) {
        Span run = *first;
        bool is_shared = false;
        for (next = first + 1; next < spans + count && next->low < run.high; next++) {
            if (next->high > run.high) run.high = next->high;
            run.is_written |= next->is_written;
            is_shared |= next->entry != run.entry;
        }
        if (run.is_written && is_shared &&
            !(may_fold && fold(first, next - first) && are_apart(first, next - first, false)))
            return false;
    }
    return true;
}

static Outcome make_column(Batch *batch, Py_ssize_t output, PyObject *column) {
    for (Py_ssize_t entry = 0; entry < batch->count; entry++) {
        const Replay *replay = batch->replays[entry];
        PyObject *allocator = PyTuple_GET_ITEM(replay->allocators, output), *array;
        if (allocator == Py_None) {
            array = Py_NewRef(PyTuple_GET_ITEM(batch->outs[output], entry));
        } else {
            char **pointer = (char **)batch->calls[entry].pointers + replay->input_count + output;
            Outcome outcome = allocate_array(allocator, &batch->context, &array, pointer);
            if (outcome != DONE) return outcome;
        }
        int failed = PyList_Append(column, array);
        Py_DECREF(array);
        if (failed) return FAILED;
    }
    return DONE;
}

static Outcome make_columns(Batch *batch) {
    Py_ssize_t output_count = batch->replays[0]->output_count;
    if (!(batch->columns = PyTuple_New(output_count))) return FAILED;
    Outcome outcome = DONE;
    for (Py_ssize_t output = 0; output < output_count && outcome == DONE; output++) {
        PyObject *column = PyList_New(0);
        if (!column) return FAILED;
        PyTuple_SET_ITEM(batch->columns, output, column);
        outcome = make_column(batch, output, column);
    }
    return outcome;
}

/* Rounded up, so that the next part is aligned too. */
static Py_ssize_t scratch_part(const Plan *plan) { return (plan->scratch_bytes + 15) / 16 * 16; }

/* Each entry has a part of one block. */
static Outcome make_scratch(Batch *batch) {
    Py_ssize_t size = 0;
    PyObject *allocator = NULL;
    for (Py_ssize_t entry = 0; entry < batch->count; entry++) {
        const Replay *replay = batch->replays[entry];
        if (replay->plan->scratch_bytes) allocator = replay->scratch_allocator;
        size += scratch_part(replay->plan);
    }
    if (!allocator) return DONE;
    char *next;
    batch->scratch = PyObject_CallFunction(allocator, "n", size);
    Outcome outcome = find_memory(&batch->context, &batch->scratch, &next);
    for (Py_ssize_t entry = 0; entry < batch->count && outcome == DONE; entry++) {
        batch->calls[entry].scratch = next;
        next += scratch_part(batch->replays[entry]->plan);
    }
    return outcome;
}

/* Returns what a run does. Entries with no element only check their numbers, so they go first. */
static int run_entries(Batch *batch, void *stream) {
    Py_ssize_t count = 0, failed;
    Feed *launched = batch->calls + batch->count;
    for (Py_ssize_t entry = 0; entry < batch->count; entry++) {
        Plan *plan = batch->replays[entry]->plan;
        batch->calls[entry].stream = stream;
        if (Py_IS_TYPE(plan, &EmptyPlanType)) {
            int check = plan->run(plan, &batch->calls[entry]);
            if (check) return check;
        } else {
            batch->plans[count] = plan;
            launched[count++] = batch->calls[entry];
        }
    }
    return run_in_stages(batch->plans, launched, count, &failed);
}

static Outcome launch_batch(Batch *batch, int out_count) {
    void *stream;
    if (read_stream(batch->replays[0], &stream) < 0) return FAILED;
    int check = run_entries(batch, stream);
    if (check > 0) return DECLINED;
    const Reader *library = batch->context.library;
    for (int i = 0; i < out_count && library->mark_written; i++)
        if (mark_written(library, PyTuple_GET_ITEM(batch->columns, i)) < 0) check = RUN_FAILED;
    return check < 0 ? FAILED : DONE;
}

static PyObject *make_result(Batch *batch) {
    for (Py_ssize_t entry = 0; entry < batch->count; entry++) {
        const Replay *replay = batch->replays[entry];
        for (Py_ssize_t i = 0; i < replay->output_count; i++) {
            PyObject **array = &PyList_GET_ITEM(PyTuple_GET_ITEM(batch->columns, i), entry);
            if (PyTuple_GET_ITEM(replay->allocators, i) != Py_None && present_array(replay, array))
                return NULL;
        }
    }
    if (batch->replays[0]->returns_tuple) return Py_NewRef(batch->columns);
    return Py_NewRef(PyTuple_GET_ITEM(batch->columns, 0));
}

static void release(Batch *batch) {
    for (int i = 0; i < MAX_VALUES; i++) Py_XDECREF(batch->values[i]);
    for (int i = 0; i < MAX_OUTS; i++) Py_XDECREF(batch->outs[i]);
    for (Py_ssize_t entry = 0; entry < batch->count; entry++) {
        if (batch->replays) Py_XDECREF(batch->replays[entry]);
        if (batch->calls) PyMem_Free((void *)batch->calls[entry].pointers);
    }
    PyMem_Free(batch->replays);
    PyMem_Free(batch->plans);
    PyMem_Free(batch->calls);
    PyMem_Free(batch->spans);
    Py_XDECREF(batch->columns);
    Py_XDECREF(batch->scratch);
    Py_XDECREF(batch->context.converted);
}

Outcome replay_foreach(Replayer *replayer, const Request *lists, PyObject **result) {
    Batch batch = {.context.finds_periods = lists->out_count > 0};
    Request request = *lists;
    Outcome outcome = take_lists(&batch, lists);
    for (Py_ssize_t entry = 0; entry < batch.count && outcome == DONE; entry++)
        outcome = read_entry(replayer, &batch, entry, &request);
    if (outcome == DONE && !are_apart(batch.spans, batch.span_count, true)) outcome = DECLINED;
    PyObject *range = NULL;
    if (outcome == DONE) outcome = begin_range(batch.replays[0], &batch.context, &range);
    if (outcome == DONE) outcome = make_columns(&batch);
    if (outcome == DONE) outcome = make_scratch(&batch);
    if (outcome == DONE) outcome = launch_batch(&batch, lists->out_count);
    end_range(range);
    for (Py_ssize_t entry = 0; entry < batch.count && outcome == DONE; entry++)
        if (report_variant(batch.replays[entry], lists) < 0) outcome = FAILED;
    if (outcome == DONE && !(*result = make_result(&batch))) outcome = FAILED;
    release(&batch);
    return outcome;
}
