/* Launches GPU plans: one call, or many in batches. Only a foreign context makes it wait. */
#include "cuda.h"

#include <stdlib.h>
#include <string.h>

#include "../prologue.h"

/* Calls with no more words than this need no heap. */
#define STACK_WORDS 256
/* The driver's status for a function that was loaded in another context. */
#define INVALID_HANDLE 400

/* The stretch of a run that talks to the driver. A launch blocks while the GPU's queue is full, and
   work in that queue may be waiting for the GIL, so it is given up. */
typedef struct {
    const GpuPlan *plan;
    PyThreadState *released;
    bool pushed;
    bool in_other_context, waits;
    int status; /* the driver's first failure */
} Visit;

/* A stream's handle, and above all that of the default stream, belongs to the current context. So
   any context on the plan's GPU, such as a green one with a share of it, stays current. */
static Visit begin_visit(const GpuPlan *plan, bool holds_gil) {
    const Driver *driver = &plan->driver;
    Visit visit = {.plan = plan, .released = holds_gil ? PyEval_SaveThread() : NULL};
    void *current = NULL;
    int device = -1;
    visit.status = driver->get_current(&current);
    if (visit.status || current == driver->context) return visit;
    if (current) visit.status = driver->get_device(&device);
    if (!visit.status && device != driver->device) {
        visit.status = driver->push_current(driver->context);
        visit.pushed = !visit.status;
    }
    visit.in_other_context = !visit.pushed;
    return visit;
}

static int end_visit(Visit *visit) {
    void *popped;
    if (visit->waits && !visit->status) visit->status = visit->plan->driver.synchronise();
    if (visit->pushed) visit->plan->driver.pop_current(&popped);
    if (visit->released) PyEval_RestoreThread(visit->released);
    if (visit->status && visit->released) {
        PyObject *error = PyObject_CallFunction(visit->plan->make_error, "i", visit->status);
        if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_XDECREF(error);
    }
    return visit->status ? RUN_FAILED : 0;
}

/* Green contexts share the primary one's code, but one made by cuCtxCreate does not. There the
   launch goes to the primary context, and is ordered by waiting before and after it. */
static void send_launch(Visit *visit, const GpuLaunch *launch, unsigned blocks, void *argument,
                        void *stream) {
    const Driver *driver = &visit->plan->driver;
    if (visit->status) return;
    visit->status = driver->launch(launch->function, blocks, 1, 1, launch->threads, 1, 1,
                                   launch->shared_bytes, visit->waits ? NULL : stream, &argument,
                                   NULL);
    if (visit->status != INVALID_HANDLE || !visit->in_other_context) return;
    visit->in_other_context = false;
    visit->status = driver->synchronise();
    if (!visit->status) visit->status = driver->push_current(driver->context);
    visit->pushed = visit->waits = !visit->status;
    send_launch(visit, launch, blocks, argument, stream);
}

static Py_ssize_t value_count(const GpuPlan *plan) {
    return plan->base.pointer_count + plan->uniform_count + 1;
}

static Py_ssize_t launch_words(const GpuLaunch *launch) {
    const Batching *batching = &launch->batching;
    return batching->start_count / 2 + Py_MAX(batching->capacity, 1) * launch->word_count;
}

/* The size of the largest argument that the plan's kernels take. */
static Py_ssize_t argument_words(const GpuPlan *plan) {
    Py_ssize_t most = 0;
    for (Py_ssize_t i = 0; i < plan->launch_count; i++)
        most = Py_MAX(most, launch_words(&plan->launches[i]));
    return most;
}

static int gather_values(const GpuPlan *plan, const Feed *call, uint64_t *values) {
    uint64_t *uniforms = values + plan->base.pointer_count;
    memcpy(values, call->pointers, plan->base.pointer_count * sizeof *values);
    memset(uniforms, 0, plan->uniform_count * sizeof *values);
    uniforms[plan->uniform_count] = (uintptr_t)call->scratch;
    return run_prologue(plan->prologue, call, uniforms);
}

static void fill_words(const GpuLaunch *launch, const uint64_t *values, uint64_t *words) {
    memcpy(words, launch->words, launch->word_count * sizeof *words);
    for (Py_ssize_t i = 0; i < launch->source_count; i++) words[i] += values[launch->sources[i]];
}

/* One launch of one call. */
typedef struct {
    const GpuLaunch *launch;
    Py_ssize_t stage; /* the launch's place in its plan */
    const uint64_t *values;
} Entry;

/* Launches as many of the leading entries as share a kernel and fit it. Returns how many. */
static Py_ssize_t launch_some(Visit *visit, const Entry *entries, Py_ssize_t count,
                              uint64_t *argument, void *stream) {
    const GpuLaunch *first = entries->launch;
    const Batching *batching = &first->batching;
    if (!batching->capacity) {
        fill_words(first, entries->values, argument);
        send_launch(visit, first, first->blocks, argument, stream);
        return 1;
    }
    uint64_t *words = argument + batching->start_count / 2;
    memset(argument, 0xff, launch_words(first) * sizeof *argument);
    uint32_t blocks = 0;
    Py_ssize_t taken = 0;
    for (; taken < count && taken < batching->capacity; taken++) {
        const GpuLaunch *launch = entries[taken].launch;
        if (launch->function != first->function || entries[taken].stage != entries->stage ||
            launch->blocks > MOST_BLOCKS - blocks)
            break;
        memcpy((char *)argument + taken * sizeof blocks, &blocks, sizeof blocks);
        fill_words(launch, entries[taken].values, words + taken * first->word_count);
        blocks += launch->blocks;
    }
    send_launch(visit, first, blocks, argument, stream);
    return taken;
}

static int out_of_memory(const Feed *call) {
    if (call->holds_gil) PyErr_NoMemory();
    return RUN_FAILED;
}

int gpu_run(Plan *base, const Feed *call) {
    const GpuPlan *plan = (const GpuPlan *)base;
    Py_ssize_t failed, needed = value_count(plan) + argument_words(plan);
    if (needed > STACK_WORDS) return gpu_run_many(&base, call, 1, &failed);
    uint64_t values[STACK_WORDS];
    int check = gather_values(plan, call, values);
    if (check) return check;
    Visit visit = begin_visit(plan, call->holds_gil);
    for (Py_ssize_t i = 0; i < plan->launch_count; i++) {
        Entry entry = {&plan->launches[i], i, values};
        launch_some(&visit, &entry, 1, values + value_count(plan), call->stream);
    }
    return end_visit(&visit);
}

/* By stage, then by kernel, and then in the caller's order. */
static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    uintptr_t first = (uintptr_t)a->launch->function, second = (uintptr_t)b->launch->function;
    if (a->stage != b->stage) return a->stage < b->stage ? -1 : 1;
    if (first != second) return first < second ? -1 : 1;
    return (a->values > b->values) - (a->values < b->values);
}

static int launch_entries(const GpuPlan *plan, Entry *entries, Py_ssize_t count, uint64_t *argument,
                          const Feed *call) {
    qsort(entries, count, sizeof *entries, compare_entries);
    Visit visit = begin_visit(plan, call->holds_gil);
    for (Py_ssize_t i = 0; i < count;)
        i += launch_some(&visit, entries + i, count - i, argument, call->stream);
    return end_visit(&visit);
}

int gpu_run_many(Plan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed) {
    if (count == 0) return 0;
    Py_ssize_t all_launches = 0, all_values = 0, largest_argument = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        const GpuPlan *plan = (const GpuPlan *)plans[i];
        if (plan->driver.context != ((const GpuPlan *)plans[0])->driver.context) {
            if (calls->holds_gil)
                PyErr_SetString(PyExc_TypeError, "plans that run together must be for one GPU");
            return RUN_FAILED;
        }
        all_launches += plan->launch_count;
        all_values += value_count(plan);
        largest_argument = Py_MAX(largest_argument, argument_words(plan));
    }
    Entry *entries =
        malloc(all_launches * sizeof(Entry) + (all_values + largest_argument) * sizeof(uint64_t));
    if (!entries) return out_of_memory(calls);
    Entry *entry = entries;
    uint64_t *values = (uint64_t *)(entries + all_launches);
    int result = 0;
    for (Py_ssize_t i = 0; i < count && !result; i++) {
        const GpuPlan *plan = (const GpuPlan *)plans[i];
        for (Py_ssize_t stage = 0; stage < plan->launch_count; stage++)
            *entry++ = (Entry){&plan->launches[stage], stage, values};
        result = gather_values(plan, &calls[i], values);
        values += value_count(plan);
        if (result) *failed = i;
    }
    if (!result)
        result = launch_entries((const GpuPlan *)plans[0], entries, all_launches, values, calls);
    free(entries);
    return result;
}
