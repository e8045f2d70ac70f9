/* A plan that runs other plans in turn. They take the same numbers, and some of the call's arrays
   or of the temporaries at the start of its scratch memory. */
#include "module.h"

typedef struct {
    Plan *plan;
    const Py_ssize_t *places; /* for each pointer: the index of the call's, or ~offset in scratch */
} Step;

typedef struct {
    Plan base; /* its owner is the tuple of steps */
    Step *steps;
    Py_ssize_t step_count, most_pointers, temporary_bytes;
} SequencePlan;

/* The call of one step. `pointers` has room for its own, and backs it. */
static Feed feed_step(const SequencePlan *plan, const Step *step, const Feed *call,
                      char **pointers) {
    char *scratch = call->scratch;
    for (Py_ssize_t i = 0; i < step->plan->pointer_count; i++) {
        Py_ssize_t place = step->places[i];
        pointers[i] = place >= 0 ? call->pointers[place] : scratch + ~place;
    }
    Feed inner = *call;
    inner.pointers = pointers;
    inner.scratch = scratch ? scratch + plan->temporary_bytes : NULL;
    return inner;
}

/* All the steps have the same checks, so one that fails does so before anything is written. */
static int run(Plan *base, const Feed *call) {
    const SequencePlan *plan = (const SequencePlan *)base;
    char *pointers[plan->most_pointers + 1];
    for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        Feed inner = feed_step(plan, step, call, pointers);
        int result = step->plan->run(step->plan, &inner);
        if (result) return result;
    }
    return 0;
}

static const SequencePlan *as_sequence(const Plan *plan) {
    return plan->run == run ? (const SequencePlan *)plan : NULL;
}

/* The steps that the calls of a batch have at one place in their sequences. */
typedef struct {
    Py_ssize_t count;
    Plan **plans;
    Feed *calls;
    Py_ssize_t *entries; /* the call that each belongs to */
    char **pointers;     /* backs the calls */
} Stage;

static void gather_stage(Stage *stage, Py_ssize_t place, Plan *const *plans, const Feed *calls,
                         Py_ssize_t count) {
    char **pointers = stage->pointers;
    stage->count = 0;
    for (Py_ssize_t entry = 0; entry < count; entry++) {
        const SequencePlan *sequence = as_sequence(plans[entry]);
        if (place >= (sequence ? sequence->step_count : 1)) continue;
        const Step *step = sequence ? &sequence->steps[place] : NULL;
        stage->plans[stage->count] = step ? step->plan : plans[entry];
        stage->calls[stage->count] =
            step ? feed_step(sequence, step, &calls[entry], pointers) : calls[entry];
        stage->entries[stage->count++] = entry;
        if (step) pointers += step->plan->pointer_count;
    }
}

static int run_stage(const Stage *stage, Py_ssize_t *failed) {
    Plan *const *plans = stage->plans;
    for (Py_ssize_t i = 0; i < stage->count; i++)
        if (!plans[i]->run_many || plans[i]->run_many != plans[0]->run_many) {
            PyErr_SetString(PyExc_TypeError, "run_many takes plans that batch, for one device");
            return RUN_FAILED;
        }
    Py_ssize_t at = 0;
    int result = plans[0]->run_many(plans, stage->calls, stage->count, &at);
    *failed = stage->entries[at];
    return result;
}

int run_in_stages(Plan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed) {
    Py_ssize_t pointer_count = 0;
    for (Py_ssize_t entry = 0; entry < count; entry++)
        if (as_sequence(plans[entry])) pointer_count += as_sequence(plans[entry])->most_pointers;
    Stage stage = {0, PyMem_New(Plan *, count), PyMem_New(Feed, count),
                   PyMem_New(Py_ssize_t, count), PyMem_New(char *, pointer_count)};
    int result = 0;
    if (!stage.plans || !stage.calls || !stage.entries || !stage.pointers)
        result = (PyErr_NoMemory(), RUN_FAILED);
    for (Py_ssize_t place = 0; !result; place++) {
        gather_stage(&stage, place, plans, calls, count);
        if (!stage.count) break;
        result = run_stage(&stage, failed);
    }
    PyMem_Free(stage.plans);
    PyMem_Free(stage.calls);
    PyMem_Free(stage.entries);
    PyMem_Free(stage.pointers);
    return result;
}

static int read_step(SequencePlan *plan, PyObject *entry) {
    Step *step = &plan->steps[plan->step_count];
    PyObject *given;
    if (!PyArg_ParseTuple(entry, "O!O!", &PlanType, &step->plan, &PyTuple_Type, &given)) return -1;
    Py_ssize_t count = PyTuple_GET_SIZE(given), *places = PyMem_New(Py_ssize_t, count + 1);
    if (!places) return PyErr_NoMemory(), -1;
    step->places = places;
    plan->step_count++;
    bool fits = count == step->plan->pointer_count;
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
        places[i] = PyLong_AsSsize_t(PyTuple_GET_ITEM(given, i));
        fits &= places[i] < plan->base.pointer_count && ~places[i] < plan->temporary_bytes;
    }
    if (!fits && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "a step's operands do not fit the sequence");
    plan->most_pointers = Py_MAX(plan->most_pointers, count);
    plan->base.number_count = Py_MAX(plan->base.number_count, step->plan->number_count);
    plan->base.scratch_bytes =
        Py_MAX(plan->base.scratch_bytes, plan->temporary_bytes + step->plan->scratch_bytes);
    return PyErr_Occurred() ? -1 : 0;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *steps;
    Py_ssize_t pointer_count, temporary_bytes;
    if (!PyArg_ParseTuple(args, "O!nn", &PyTuple_Type, &steps, &pointer_count, &temporary_bytes))
        return NULL;
    SequencePlan *plan = (SequencePlan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    plan->base.run = run;
    plan->base.pointer_count = pointer_count;
    plan->base.owner = Py_NewRef(steps);
    plan->temporary_bytes = temporary_bytes;
    plan->steps = PyMem_New(Step, PyTuple_GET_SIZE(steps) + 1);
    int result = plan->steps ? 0 : (PyErr_NoMemory(), -1);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(steps) && result == 0; i++)
        result = read_step(plan, PyTuple_GET_ITEM(steps, i));
    if (result < 0) Py_CLEAR(plan);
    return (PyObject *)plan;
}

static void dealloc(PyObject *self) {
    SequencePlan *plan = (SequencePlan *)self;
    for (Py_ssize_t i = 0; i < plan->step_count; i++) PyMem_Free((void *)plan->steps[i].places);
    PyMem_Free(plan->steps);
    PlanType.tp_dealloc(self);
}

static PyTypeObject SequencePlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.SequencePlan",
    .tp_doc = "SequencePlan(steps, pointer_count, temporary_bytes).",
    .tp_basicsize = sizeof(SequencePlan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &PlanType,
    .tp_new = create,
    .tp_dealloc = dealloc,
};

int add_sequence_plan(PyObject *module) { return PyModule_AddType(module, &SequencePlanType); }
