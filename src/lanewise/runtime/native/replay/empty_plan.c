/* The plan of a call that has no element: it touches no array, but still checks its numbers. */
#include "replay.h"

/* The owner is None, or a function from the number slots to a failed check's number or 0. */
static int run_empty(Plan *plan, const Feed *call) {
    if (plan->owner == Py_None) return 0;
    PyObject *slots = PyTuple_New(plan->number_count);
    for (Py_ssize_t i = 0; slots && i < plan->number_count; i++) {
        PyObject *slot = PyLong_FromUnsignedLongLong(call->numbers[i]);
        PyTuple_SET_ITEM(slots, i, slot);
        if (!slot) Py_CLEAR(slots);
    }
    PyObject *answer = slots ? PyObject_CallOneArg(plan->owner, slots) : NULL;
    long check = answer ? PyLong_AsLong(answer) : RUN_FAILED;
    Py_XDECREF(slots);
    Py_XDECREF(answer);
    return (int)check;
}

static PyObject *empty_plan_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *check;
    Py_ssize_t pointer_count, number_count;
    if (!PyArg_ParseTuple(args, "Onn:EmptyPlan", &check, &pointer_count, &number_count))
        return NULL;
    Plan *plan = (Plan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    plan->run = run_empty;
    plan->pointer_count = pointer_count;
    plan->number_count = number_count;
    plan->owner = Py_NewRef(check);
    return (PyObject *)plan;
}

PyTypeObject EmptyPlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.EmptyPlan",
    .tp_doc = "A launch on no element.",
    .tp_basicsize = sizeof(Plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &PlanType,
    .tp_new = empty_plan_new,
};
