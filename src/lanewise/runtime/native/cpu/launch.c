/* Runs CPU plans: their prologues first, then all their blocks as one job for the pool. */
#include "cpu_plan.h"
#include "huge_pages.h"
#include "pool.h"

/* Long enough to hide the cost of taking it, short enough for threads to finish together. */
#define TASK_NANOSECONDS 8000.0
/* A small launch takes its memory from the stack. */
#define STACK_BYTES 8192
#define STACK_UNIFORMS 64

/* One plan's part of a job. Its units of work are blocks, or a reduction's slices. */
typedef struct {
    const CpuPlan *plan;
    CpuRun launch;
    char *partials;
    int64_t unit_count, units_per_task, first_task;
} Entry;

typedef struct {
    Job job;
    Entry *entries;
    Py_ssize_t entry_count;
} Batch;

/* Where the pieces of a batch lie in its one allocation. */
typedef struct {
    size_t workspace, entries, uniforms, pointers, partials, total;
} Places;

static const Entry *entry_of(const Batch *batch, int64_t task) {
    Py_ssize_t low = 0, high = batch->entry_count - 1;
    while (low < high) {
        Py_ssize_t middle = (low + high + 1) / 2;
        if (batch->entries[middle].first_task <= task)
            low = middle;
        else
            high = middle - 1;
    }
    return &batch->entries[low];
}

static bool run_unit(const Entry *entry, Block *block, int64_t unit) {
    const CpuReduction *reduction = &entry->plan->reduction;
    if (reduction->output_count) return reduce_slice(reduction, block, unit, entry->partials);
    locate_block(block, unit, 0);
    return compute_block(block);
}

static void run_task(const Job *job, int64_t task, char *workspace, Watch *watch) {
    const Entry *entry = entry_of((const Batch *)job, task);
    int64_t unit = (task - entry->first_task) * entry->units_per_task;
    int64_t end = lesser(unit + entry->units_per_task, entry->unit_count);
    Block block;
    open_block(&block, &entry->launch, workspace, watch);
    while (unit < end && run_unit(entry, &block, unit)) unit++;
}

static inline CpuRun make_launch(const CpuPlan *plan, char *const *pointers,
                                 const uint64_t *uniforms) {
    const Walk *walk = &plan->walk;
    bool in_place = (walk->size > walk->width || walk->rows) && runs_in_place(walk, pointers);
    return (CpuRun){walk, plan->loop, pointers, uniforms, in_place};
}

/* A pointer for each operand. A call has none for positions, so those take room from `*spare`. */
static char *const *operand_pointers(const Walk *walk, char *const *given, char ***spare) {
    if (!walk->position_count) return given;
    char **all = *spare;
    *spare += walk->operand_count;
    for (int i = 0; i < walk->operand_count; i++)
        all[i] = walk->operands[i].is_position ? POSITION_ORIGIN : *given++;
    return all;
}

static void add_entry(Batch *batch, const CpuPlan *plan, CpuRun launch, char *partials) {
    int64_t units = plan->walk.kept_blocks * plan->reduction.slices;
    double affordable = TASK_NANOSECONDS * units / plan->walk.nanoseconds;
    int64_t per_task = affordable < units ? (int64_t)affordable + 1 : units;
    batch->entries[batch->entry_count++] =
        (Entry){plan, launch, partials, units, per_task, batch->job.task_count};
    batch->job.task_count += divide_up(units, per_task);
    batch->job.nanoseconds += plan->walk.nanoseconds;
}

static Places place_batch(CpuPlan *const *plans, Py_ssize_t count) {
    size_t workspace = 0, uniforms = 0, pointers = 0, partials = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        workspace = greater(workspace, plans[i]->walk.workspace_bytes);
        uniforms += plans[i]->uniform_count * sizeof(uint64_t);
        if (plans[i]->walk.position_count)
            pointers += plans[i]->walk.operand_count * sizeof(char *);
        partials += partial_bytes(&plans[i]->reduction, &plans[i]->walk);
    }
    Places places = {.workspace = workspace, .total = workspace};
    places.entries = reserve(&places.total, count * sizeof(Entry));
    places.uniforms = reserve(&places.total, uniforms);
    places.pointers = reserve(&places.total, pointers);
    places.partials = reserve(&places.total, partials);
    return places;
}

/* Runs the prologues. Returns 0, or the check that failed for the next entry. */
static int fill_batch(Batch *batch, CpuPlan *const *plans, const Feed *calls, Py_ssize_t count,
                      uint64_t *uniforms, char **spare, char *partials, Caller *caller) {
    for (Py_ssize_t i = 0; i < count && !caller_interrupted(caller); i++) {
        const CpuPlan *plan = plans[i];
        int check = plan->prologue ? plan->prologue(calls[i].numbers, uniforms, &caller->watch) : 0;
        if (check) return check;
        char *const *pointers = operand_pointers(&plan->walk, calls[i].pointers, &spare);
        advise_huge_pages(&plan->walk, pointers);
        add_entry(batch, plan, make_launch(plan, pointers, uniforms), partials);
        uniforms += plan->uniform_count;
        partials += partial_bytes(&plan->reduction, &plan->walk);
    }
    return 0;
}

static void join_reductions(const Batch *batch, char *workspace, Caller *caller) {
    for (const Entry *entry = batch->entries; entry < batch->entries + batch->entry_count;
         entry++) {
        if (entry->plan->reduction.slices == 1 || caller_interrupted(caller)) continue;
        Block block;
        open_block(&block, &entry->launch, workspace, &caller->watch);
        join_slices(&entry->plan->reduction, &block, entry->partials);
    }
}

static int fail(const Feed *call, PyObject *type, const char *message) {
    if (call->holds_gil) PyErr_SetString(type, message);
    return RUN_FAILED;
}

static int run_batch(CpuPlan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed,
                     char *memory, Places places) {
    Batch batch = {{run_task, 0, 0, places.workspace}, (Entry *)(memory + places.entries), 0};
    Caller caller;
    caller_enter(&caller, calls->holds_gil);
    int check = fill_batch(&batch, plans, calls, count, (uint64_t *)(memory + places.uniforms),
                           (char **)(memory + places.pointers), memory + places.partials, &caller);
    bool whole = check || run_job(&batch.job, memory, &caller);
    if (!check && whole) join_reductions(&batch, memory, &caller);
    if (check) *failed = batch.entry_count;
    int result = caller_leave(&caller, check);
    if (result == 0 && !whole)
        return fail(calls, PyExc_RuntimeError,
                    "a signal handler forked while a kernel was running");
    return result;
}

int run_cpu_plans(Plan *const *bases, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed) {
    CpuPlan *const *plans = (CpuPlan *const *)bases;
    if (count == 0) return 0;
    Places places = place_batch(plans, count);
    if (places.total <= STACK_BYTES) {
        _Alignas(CACHE_LINE) char memory[STACK_BYTES];
        return run_batch(plans, calls, count, failed, memory, places);
    }
    char *memory = malloc(places.total + CACHE_LINE);
    if (!memory) return fail(calls, PyExc_MemoryError, "no memory for a kernel's buffers");
    char *aligned = memory + -(uintptr_t)memory % CACHE_LINE;
    int result = run_batch(plans, calls, count, failed, aligned, places);
    free(memory);
    return result;
}

static __attribute__((noinline)) int run_small(const CpuPlan *plan, const Feed *call) {
    _Alignas(CACHE_LINE) char workspace[STACK_BYTES];
    uint64_t uniforms[STACK_UNIFORMS];
    Caller caller;
    caller_enter(&caller, call->holds_gil);
    int check = plan->prologue ? plan->prologue(call->numbers, uniforms, &caller.watch) : 0;
    if (!check && !caller_interrupted(&caller)) {
        CpuRun launch = make_launch(plan, call->pointers, uniforms);
        compute_single_run(&launch, workspace, &caller.watch);
    }
    return caller_leave(&caller, check);
}

int run_cpu_plan(Plan *base, const Feed *call) {
    const CpuPlan *plan = (const CpuPlan *)base;
    if (plan->walk.single_run && plan->walk.nanoseconds < TASK_NANOSECONDS &&
        plan->walk.workspace_bytes <= STACK_BYTES && plan->uniform_count <= STACK_UNIFORMS)
        return run_small(plan, call);
    Py_ssize_t failed;
    return run_cpu_plans(&base, call, 1, &failed);
}
