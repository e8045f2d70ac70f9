/* A plan that reads its results from a table: it supplies the table's address to another plan. */
#include "plan.h"

typedef struct {
    Plan base; /* its owner is the inner plan */
    uint64_t address;
} TablePlan;

static int run(Plan *plan, const Call *call) {
    Plan *inner = (Plan *)plan->owner;
    Call with_table = *call;
    with_table.numbers = &((TablePlan *)plan)->address;
    return inner->run(inner, &with_table);
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    Plan *inner;
    unsigned long long address;
    if (!PyArg_ParseTuple(args, "O!K", &PlanType, &inner, &address)) return NULL;
    if (inner->number_count != 1 || inner->scratch_bytes) {
        PyErr_SetString(PyExc_ValueError, "the inner plan must take just the table's address");
        return NULL;
    }
    TablePlan *plan = (TablePlan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    plan->base.run = run;
    plan->base.pointer_count = inner->pointer_count;
    plan->base.owner = Py_NewRef(inner);
    plan->address = address;
    return (PyObject *)plan;
}

static PyTypeObject TablePlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.TablePlan",
    .tp_doc = "TablePlan(inner, address). The table must outlive it. It cannot be batched.",
    .tp_basicsize = sizeof(TablePlan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &PlanType,
    .tp_new = create,
};

int add_table_plan(PyObject *module) { return PyModule_AddType(module, &TablePlanType); }
