/* Plans as Python sees them: `Plan.run`, `run_many` and `run_prologue`. */
#include "module.h"

#include <stddef.h>
#include <structmember.h>

#include "prologue.h"

/* Reads exactly `count` integers, each modulo 2^64. */
static int read_words(PyObject *sequence, Py_ssize_t count, const char *what, uint64_t *words) {
    PyObject *items = PySequence_Tuple(sequence);
    if (!items) return -1;
    if (PyTuple_GET_SIZE(items) != count)
        PyErr_Format(PyExc_ValueError, "expected %zd %s, got %zd", count, what,
                     PyTuple_GET_SIZE(items));
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        words[i] = PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(items, i));
    Py_DECREF(items);
    return PyErr_Occurred() ? -1 : 0;
}

static Py_ssize_t word_count(const Plan *plan) { return plan->pointer_count + plan->number_count; }

/* `words` has room for word_count(plan), and backs the call. */
static int read_call(const Plan *plan, PyObject *pointers, PyObject *numbers, uint64_t *words,
                     Feed *call) {
    uint64_t *slots = words + plan->pointer_count;
    *call = (Feed){.pointers = (char *const *)words, .numbers = slots, .holds_gil = true};
    if (read_words(pointers, plan->pointer_count, "pointers", words) < 0) return -1;
    return read_words(numbers, plan->number_count, "numbers", slots);
}

static int set_scratch(const Plan *plan, uint64_t address, Feed *call) {
    call->scratch = (void *)(uintptr_t)address;
    if (address || !plan->scratch_bytes) return 0;
    PyErr_Format(PyExc_ValueError, "this plan needs %zd bytes of scratch memory",
                 plan->scratch_bytes);
    return -1;
}

static PyObject *plan_run(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"pointers", "numbers", "stream", "scratch", NULL};
    Plan *plan = (Plan *)self;
    PyObject *pointers, *numbers;
    unsigned long long stream = 0, scratch = 0;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OO|KK:run", names, &pointers, &numbers, &stream,
                                     &scratch))
        return NULL;
    uint64_t *words = PyMem_New(uint64_t, word_count(plan));
    if (!words) return PyErr_NoMemory();
    Feed call;
    int result = read_call(plan, pointers, numbers, words, &call);
    call.stream = (void *)(uintptr_t)stream;
    if (result == 0) result = set_scratch(plan, scratch, &call);
    if (result == 0) result = plan->run(plan, &call);
    PyMem_Free(words);
    return result < 0 ? NULL : PyLong_FromLong(result);
}

/* The words that all the calls need, or -1 if one is not a plan. */
static Py_ssize_t batch_word_count(PyObject *const *plans, Py_ssize_t count) {
    Py_ssize_t total = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!PyObject_TypeCheck(plans[i], &PlanType)) {
            PyErr_SetString(PyExc_TypeError, "run_many takes plans");
            return -1;
        }
        total += word_count((const Plan *)plans[i]);
    }
    return total;
}

/* The three are tuples of one length, above zero. `scratch` is a sequence of it, or NULL. */
static PyObject *run_batch(PyObject *plan_tuple, PyObject *pointers, PyObject *numbers,
                           void *stream, PyObject *scratch) {
    Py_ssize_t count = PyTuple_GET_SIZE(plan_tuple), failed = 0;
    Py_ssize_t total = batch_word_count(&PyTuple_GET_ITEM(plan_tuple, 0), count);
    if (total < 0) return NULL;
    Plan *const *plans = (Plan *const *)&PyTuple_GET_ITEM(plan_tuple, 0);
    Feed *calls = PyMem_Malloc(count * sizeof(Feed) + (count + total) * sizeof(uint64_t));
    if (!calls) return PyErr_NoMemory();
    uint64_t *addresses = (uint64_t *)(calls + count), *words = addresses + count;
    int result = scratch ? read_words(scratch, count, "scratch addresses", addresses) : 0;
    for (Py_ssize_t i = 0; i < count && result == 0; i++) {
        result = read_call(plans[i], PyTuple_GET_ITEM(pointers, i), PyTuple_GET_ITEM(numbers, i),
                           words, &calls[i]);
        calls[i].stream = stream;
        if (result == 0) result = set_scratch(plans[i], scratch ? addresses[i] : 0, &calls[i]);
        words += word_count(plans[i]);
    }
    if (result == 0) result = run_in_stages(plans, calls, count, &failed);
    PyMem_Free(calls);
    return result < 0 ? NULL : Py_BuildValue("in", result, result ? failed : 0);
}

static PyObject *run_many(PyObject *module, PyObject *args) {
    PyObject *lists[3], *tuples[3] = {NULL}, *scratch = NULL, *result = NULL;
    unsigned long long stream = 0;
    if (!PyArg_ParseTuple(args, "OOO|KO:run_many", &lists[0], &lists[1], &lists[2], &stream,
                          &scratch))
        return NULL;
    for (int i = 0; i < 3 && !PyErr_Occurred(); i++) tuples[i] = PySequence_Tuple(lists[i]);
    if (tuples[2]) {
        Py_ssize_t count = PyTuple_GET_SIZE(tuples[0]);
        if (PyTuple_GET_SIZE(tuples[1]) != count || PyTuple_GET_SIZE(tuples[2]) != count)
            PyErr_SetString(PyExc_ValueError, "expected pointers and numbers for each plan");
        else if (count == 0)
            result = Py_BuildValue("ii", 0, 0);
        else
            result = run_batch(tuples[0], tuples[1], tuples[2], (void *)(uintptr_t)stream, scratch);
    }
    for (int i = 0; i < 3; i++) Py_XDECREF(tuples[i]);
    return result;
}

static PyObject *run_prologue_alone(PyObject *module, PyObject *args) {
    unsigned long long address;
    PyObject *numbers;
    Py_ssize_t number_count, uniform_count;
    if (!PyArg_ParseTuple(args, "KOnn:run_prologue", &address, &numbers, &number_count,
                          &uniform_count))
        return NULL;
    uint64_t *words = PyMem_New(uint64_t, number_count + uniform_count);
    if (!words) return PyErr_NoMemory();
    Feed call = {.numbers = words, .holds_gil = true};
    int result = read_words(numbers, number_count, "numbers", words);
    if (result == 0)
        result = run_prologue((Prologue)(uintptr_t)address, &call, words + number_count);
    PyMem_Free(words);
    return result < 0 ? NULL : PyLong_FromLong(result);
}

static void plan_dealloc(PyObject *self) {
    Py_XDECREF(((Plan *)self)->owner);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef plan_methods[] = {
    {"run", (PyCFunction)(void (*)(void))plan_run, METH_VARARGS | METH_KEYWORDS,
     "Launches on these addresses. Returns 0, or the number of a failed check."},
    {NULL},
};

static PyMemberDef plan_members[] = {
    {"pointer_count", T_PYSSIZET, offsetof(Plan, pointer_count), READONLY, NULL},
    {"number_count", T_PYSSIZET, offsetof(Plan, number_count), READONLY, NULL},
    {"scratch_bytes", T_PYSSIZET, offsetof(Plan, scratch_bytes), READONLY, NULL},
    {NULL},
};

PyTypeObject PlanType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "lanewise.runtime._native.Plan",
    .tp_doc = "A launch that is ready to be replayed on new pointers.",
    .tp_basicsize = sizeof(Plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = plan_dealloc,
    .tp_methods = plan_methods,
    .tp_members = plan_members,
};

static PyMethodDef functions[] = {
    {"run_many", run_many, METH_VARARGS,
     "Runs independent plans together. Returns a failed check and its entry, or (0, 0)."},
    {"run_prologue", run_prologue_alone, METH_VARARGS,
     "Runs a prologue for its checks alone. Returns 0, or the number of a failed check."},
    {NULL},
};

int add_plan(PyObject *module) {
    if (PyModule_AddType(module, &PlanType) < 0) return -1;
    return PyModule_AddFunctions(module, functions);
}
