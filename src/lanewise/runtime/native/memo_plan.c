/* A plan that reads its results from a memo: it supplies the memo's address to another plan. */
#include "plan.h"

typedef struct {
    Plan base; /* its owner is the inner plan */
    uint64_t address;
} MemoPlan;

static int run(Plan *plan, const Feed *call) {
    Plan *inner = (Plan *)plan->owner;
    Feed with_memo = *call;
    with_memo.numbers = &((MemoPlan *)plan)->address;
    return inner->run(inner, &with_memo);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    Plan *inner;
    unsigned long long address;
    if (!PyArg_ParseTuple(args, "O!K", &PlanType, &inner, &address)) return NULL;
    if (inner->number_count != 1 || inner->scratch_bytes) {
        PyErr_SetString(PyExc_ValueError, "the inner plan must take just the table's address");
        return NULL;
    }
    MemoPlan *plan = (MemoPlan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    plan->base.run = run;
    plan->base.pointer_count = inner->pointer_count;
    plan->base.owner = Py_NewRef(inner);
    plan->address = address;
    return (PyObject *)plan;
}

static PyTypeObject MemoPlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.MemoPlan",
    .tp_doc = "MemoPlan(inner, address). The table must outlive it. It cannot be batched.",
    .tp_basicsize = sizeof(MemoPlan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &PlanType,
    .tp_new = create,
};

int add_memo_plan(PyObject *module) { return PyModule_AddType(module, &MemoPlanType); }
