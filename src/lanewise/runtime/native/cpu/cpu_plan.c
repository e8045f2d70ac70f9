/* Builds a CPU plan from Python's description of a program and a layout.

   Which loop to generate depends on the walk, so a plan is made in two steps: the constructor
   chooses the walk, and `bind` gives it the code. */
#include "cpu_plan.h"

#include <stddef.h>
#include <structmember.h>

#include "../float_mode.h"
#include "../module.h"

/* Keeps every product of a count of elements and a count of threads or slices within 63 bits. */
#define MAX_ELEMENTS (INT64_C(1) << 52)

/* What the loop takes each operand for, a byte apiece. */
typedef struct {
    const char *itemsizes;
    const char *part_sizes; /* 0 for an unused input */
    const char *total_sizes; /* of its accumulator; 0 unless the operand is reduced */
} OperandTypes;

static int refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return -1;
}

static bool is_power_of_two(int64_t n) { return n > 0 && !(n & (n - 1)); }
static bool is_itemsize(int64_t n) { return is_power_of_two(n) && n <= 16; }

static int read_integers(PyObject *tuple, int count, int64_t *integers) {
    if (!PyTuple_Check(tuple) || PyTuple_GET_SIZE(tuple) != count)
        return refuse("each operand needs a tuple with one stride for each axis");
    for (int i = 0; i < count; i++)
        if ((integers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i))) == -1 && PyErr_Occurred())
            return -1;
    return 0;
}

/* All of a plan's arrays share one zeroed allocation, which starts with the operands. */
static int allocate(CpuPlan *plan) {
    Walk *walk = &plan->walk;
    size_t axes = walk->axis_count, count = walk->operand_count;
    size_t integer_count = (3 + 2 * count) * axes;
    size_t outputs = count - walk->input_count;
    size_t reduction_bytes = outputs * sizeof(Reduced) + axes * sizeof(ReducedAxis);
    walk->operands = PyMem_Calloc(
        1, count * sizeof(Operand) + reduction_bytes + integer_count * sizeof(int64_t));
    if (!walk->operands) {
        PyErr_NoMemory();
        return -1;
    }
    plan->reduction.outputs = (Reduced *)(walk->operands + count);
    plan->reduction.axes = (ReducedAxis *)(plan->reduction.outputs + outputs);
    walk->shape = (int64_t *)(plan->reduction.axes + axes);
    walk->tile = walk->shape + axes;
    walk->grid = walk->tile + axes;
    for (size_t i = 0; i < count; i++) {
        walk->operands[i].strides = walk->shape + (3 + 2 * i) * axes;
        walk->operands[i].steps = walk->operands[i].strides + axes;
    }
    return 0;
}

static int read_shape(Walk *walk, PyObject *shape) {
    if (read_integers(shape, walk->axis_count, walk->shape) < 0) return -1;
    int64_t size = 1;
    for (int axis = 0; axis < walk->axis_count; axis++) {
        if (walk->shape[axis] < 1) return refuse("a plan cannot have an empty axis");
        if (__builtin_mul_overflow(size, walk->shape[axis], &size) || size > MAX_ELEMENTS)
            return refuse("a call cannot go through more than 2**52 elements");
    }
    walk->size = size;
    return 0;
}

static int add_reduced(CpuPlan *plan, int index, int total_size, int result_size) {
    Walk *walk = &plan->walk;
    Operand *operand = &walk->operands[index];
    uint64_t axes = 0;
    for (int axis = 0; axis < walk->axis_count; axis++)
        axes |= (uint64_t)!operand->strides[axis] << axis;
    if (plan->reduction.output_count && axes != walk->reduced_axes)
        return refuse("all the reduced outputs of a launch must be reduced along the same axes");
    if (index < walk->input_count) return refuse("only an output can be reduced");
    if (operand->swapped) return refuse("a reduced output must have the host's byte order");
    walk->reduced_axes = axes;
    operand->route = REDUCED;
    plan->reduction.outputs[plan->reduction.output_count++] = (Reduced){
        .operand = index,
        .result_size = result_size,
        .total_size = total_size,
    };
    return 0;
}

static int read_operand(CpuPlan *plan, int index, const OperandTypes *types, PyObject *strides,
                        PyObject *itemsize, PyObject *swapped) {
    Operand *operand = &plan->walk.operands[index];
    int inputs = plan->walk.input_count;
    operand->is_position = index < inputs && index >= inputs - plan->walk.position_count;
    if (!types->part_sizes[index]) return 0;
    operand->route = DIRECT;
    operand->itemsize = types->itemsizes[index];
    operand->part_size = types->part_sizes[index];
    operand->swapped = swapped == Py_True;
    if (read_integers(strides, plan->walk.axis_count, operand->strides) < 0) return -1;
    if (operand->is_position) {
        for (int axis = 0; axis < plan->walk.axis_count; axis++)
            operand->strides[axis] *= operand->itemsize;
        return 0;
    }
    long stored = PyLong_AsLong(itemsize);
    if (stored == -1 && PyErr_Occurred()) return -1;
    if (!is_itemsize(stored) || (!types->total_sizes[index] && stored != operand->itemsize))
        return refuse("an operand's item size is not the program's");
    int total_size = types->total_sizes[index];
    return total_size ? add_reduced(plan, index, total_size, stored) : 0;
}

static int run_unbound(Plan *plan, const Feed *call) {
    if (call->holds_gil) PyErr_SetString(PyExc_RuntimeError, "the plan has no code yet");
    return RUN_FAILED;
}

static int describe(CpuPlan *plan, PyObject *args, PyObject **rows) {
    Walk *walk = &plan->walk;
    PyObject *shape, *strides, *itemsizes, *swapped;
    OperandTypes types;
    Py_ssize_t count, counts[2];
    if (!PyArg_ParseTuple(args, "(O!O!O!iO!)(y#y#y#LLdnni)|O!:CpuPlan", &PyTuple_Type, &shape,
                          &PyTuple_Type, &strides, &PyTuple_Type, &itemsizes, &walk->input_count,
                          &PyTuple_Type, &swapped, &types.itemsizes, &count, &types.part_sizes,
                          &counts[0], &types.total_sizes, &counts[1], &walk->width,
                          &plan->reduction.finish_width, &walk->instructions,
                          &plan->base.number_count, &plan->uniform_count, &walk->position_count,
                          &PyTuple_Type, rows))
        return -1;
    if (counts[0] != count || counts[1] != count || PyTuple_GET_SIZE(strides) != count ||
        PyTuple_GET_SIZE(itemsizes) != count || PyTuple_GET_SIZE(swapped) != count ||
        walk->position_count < 0 || walk->input_count < walk->position_count ||
        walk->input_count >= count)
        return refuse("the layout's operands are not the program's");
    if (PyTuple_GET_SIZE(shape) < 1 || PyTuple_GET_SIZE(shape) > MAX_AXES)
        return refuse("a plan has from 1 to 64 axes");
    if (!is_power_of_two(walk->width) || !is_power_of_two(plan->reduction.finish_width))
        return refuse("a loop's width is a power of two");
    walk->axis_count = (int)PyTuple_GET_SIZE(shape);
    walk->operand_count = (int)count;
    plan->base.pointer_count = count - walk->position_count;
    if (allocate(plan) < 0 || read_shape(walk, shape) < 0) return -1;
    for (int i = 0; i < count; i++)
        if (read_operand(plan, i, &types, PyTuple_GET_ITEM(strides, i),
                         PyTuple_GET_ITEM(itemsizes, i), PyTuple_GET_ITEM(swapped, i)) < 0)
            return -1;
    return 0;
}

static PyObject *cpu_plan_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    CpuPlan *plan = (CpuPlan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    PyObject *rows = NULL;
    FloatMode mode = enter_default_float_mode();
    bool failed = describe(plan, args, &rows) < 0 ||
                  (rows && plan_rows(&plan->rows, &plan->walk, rows) < 0);
    plan->reduction.slices = 1;
    if (!failed && !rows) choose_walk(&plan->walk);
    if (!failed && plan->reduction.output_count) plan_reduction(&plan->reduction, &plan->walk);
    restore_float_mode(mode);
    if (failed) {
        Py_DECREF(plan);
        return NULL;
    }
    plan->base.run = run_unbound;
    return (PyObject *)plan;
}

static void cpu_plan_dealloc(PyObject *self) {
    PyMem_Free(((CpuPlan *)self)->walk.operands);
    PyMem_Free(((CpuPlan *)self)->rows.stages);
    PlanType.tp_dealloc(self);
}

static PyObject *bind(PyObject *self, PyObject *args) {
    CpuPlan *plan = (CpuPlan *)self;
    PyObject *owner, *combiners = NULL;
    unsigned long long loop, prologue, finish = 0;
    if (!PyArg_ParseTuple(args, "OKK|KO!:bind", &owner, &loop, &prologue, &finish, &PyTuple_Type,
                          &combiners))
        return NULL;
    if (plan->base.owner) return PyErr_Format(PyExc_RuntimeError, "the plan has its code already");
    int reduced = plan->reduction.output_count;
    if (!loop || (plan->uniform_count && !prologue) ||
        (reduced && !(finish && combiners && PyTuple_GET_SIZE(combiners) == reduced)))
        return PyErr_Format(PyExc_ValueError, "a function that the plan needs is missing");
    for (int i = 0; i < reduced; i++)
        if (!read_combiner(PyTuple_GET_ITEM(combiners, i), &plan->reduction.outputs[i].combiner))
            return NULL;
    plan->base.owner = Py_NewRef(owner);
    plan->loop = (Loop)(uintptr_t)loop;
    plan->prologue = (Prologue)(uintptr_t)prologue;
    plan->reduction.finish = (Loop)(uintptr_t)finish;
    plan->base.run = run_cpu_plan;
    plan->base.run_many = run_cpu_plans;
    Py_RETURN_NONE;
}

static PyObject *get_routes(PyObject *self, void *unused) {
    static const char letters[] = {
        [UNUSED] = 'u', [DIRECT] = 'd', [BROADCAST] = 'b', [STAGED] = 's', [REDUCED] = '+',
    };
    const Walk *walk = &((CpuPlan *)self)->walk;
    PyObject *routes = PyUnicode_New(walk->operand_count, 127);
    for (int i = 0; routes && i < walk->operand_count; i++) {
        const Operand *operand = &walk->operands[i];
        bool counts = operand->is_position && operand->route == DIRECT;
        PyUnicode_1BYTE_DATA(routes)[i] = counts ? 'c' : letters[operand->route];
    }
    return routes;
}

static PyObject *get_tile(PyObject *self, void *unused) {
    const Walk *walk = &((CpuPlan *)self)->walk;
    PyObject *tile = PyTuple_New(walk->axis_count);
    for (int axis = 0; tile && axis < walk->axis_count; axis++) {
        PyObject *extent = PyLong_FromLongLong(walk->tile[axis]);
        if (extent)
            PyTuple_SET_ITEM(tile, axis, extent);
        else
            Py_CLEAR(tile);
    }
    return tile;
}

static PyMethodDef methods[] = {
    {"bind", bind, METH_VARARGS, "Gives the plan its functions, and the object that owns them."},
    {NULL},
};

static PyGetSetDef properties[] = {
    {"routes", get_routes, NULL, "Unused, direct, counting, broadcast, staged or '+', by letter."},
    {"tile", get_tile, NULL, "A block's extent along each axis."},
    {NULL},
};

static PyMemberDef members[] = {
    {"run_axes", T_INT, offsetof(CpuPlan, walk.run_axes), READONLY, NULL},
    {"tiled", T_BOOL, offsetof(CpuPlan, walk.tiled), READONLY, NULL},
    {"slices", T_LONGLONG, offsetof(CpuPlan, reduction.slices), READONLY, NULL},
    {"workspace_bytes", T_PYSSIZET, offsetof(CpuPlan, walk.workspace_bytes), READONLY, NULL},
    {NULL},
};

static PyTypeObject CpuPlanType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "lanewise.runtime._native.CpuPlan",
    .tp_doc = "A launch on the CPU, for any pointers.",
    .tp_basicsize = sizeof(CpuPlan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &PlanType,
    .tp_new = cpu_plan_new,
    .tp_dealloc = cpu_plan_dealloc,
    .tp_methods = methods,
    .tp_getset = properties,
    .tp_members = members,
};

int add_cpu_plan(PyObject *module) { return PyModule_AddType(module, &CpuPlanType); }
