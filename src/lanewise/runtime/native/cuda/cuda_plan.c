/* The Python type `GpuPlan`. */
#include "cuda.h"
#include "../module.h"

static int read_address(PyObject *number, void *address) {
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static int refuse(const char *reason) {
    PyErr_SetString(PyExc_ValueError, reason);
    return -1;
}

/* `fields` is (function, blocks, threads, shared bytes, words, sources, batching). */
static int read_launch(const GpuPlan *plan, PyObject *fields, GpuLaunch *launch) {
    PyObject *words, *sources;
    Py_ssize_t blocks;
    Batching *batching = &launch->batching;
    if (!PyTuple_Check(fields)) return refuse("a launch must be a tuple");
    if (!PyArg_ParseTuple(fields, "O&nIISS(nn):launch", read_address, &launch->function, &blocks,
                          &launch->threads, &launch->shared_bytes, &words, &sources,
                          &batching->capacity, &batching->start_count))
        return -1;
    if (batching->start_count < batching->capacity || batching->start_count % 2)
        return refuse("a batch needs a start for each entry, in whole words");
    if (blocks < 1) return refuse("a launch has at least one block");
    if (blocks > MOST_BLOCKS) {
        PyErr_SetString(PyExc_MemoryError, "the result is larger than any GPU could allocate");
        return -1;
    }
    launch->blocks = blocks;
    launch->words = (const uint64_t *)PyBytes_AS_STRING(words);
    launch->word_count = PyBytes_GET_SIZE(words) / sizeof *launch->words;
    launch->sources = (const uint32_t *)PyBytes_AS_STRING(sources);
    launch->source_count = PyBytes_GET_SIZE(sources) / sizeof *launch->sources;
    if (launch->source_count > launch->word_count) return refuse("more sources than words");
    for (Py_ssize_t i = 0; i < launch->source_count; i++)
        if (launch->sources[i] > plan->base.pointer_count + plan->uniform_count)
            return refuse("a source is not one of the call's values");
    return 0;
}

static int read_launches(GpuPlan *plan) {
    Py_ssize_t count = PyTuple_GET_SIZE(plan->launch_tuple);
    if (count < 1) return refuse("a plan has at least one launch");
    if (!(plan->launches = PyMem_New(GpuLaunch, count))) return PyErr_NoMemory(), -1;
    plan->launch_count = count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (read_launch(plan, PyTuple_GET_ITEM(plan->launch_tuple, i), &plan->launches[i]) < 0)
            return -1;
    return 0;
}

static PyObject *gpu_plan_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"driver",        "make_error", "launches", "pointer_count",
                            "number_count",  "uniform_count", "prologue", "owner",
                            "scratch_bytes", NULL};
    GpuPlan *plan = (GpuPlan *)type->tp_alloc(type, 0);
    if (!plan) return NULL;
    Driver *driver = &plan->driver;
    PyObject *make_error, *launches, *owner;
    if (!PyArg_ParseTupleAndKeywords(
            args, kwargs, "(iO&O&O&O&O&O&O&)OO!nnnO&On:GpuPlan", names, &driver->device,
            read_address, &driver->context, read_address, &driver->get_device,
            read_address, &driver->synchronise,
            read_address, &driver->get_current, read_address,
            &driver->push_current, read_address, &driver->pop_current, read_address,
            &driver->launch, &make_error, &PyTuple_Type, &launches, &plan->base.pointer_count,
            &plan->base.number_count, &plan->uniform_count, read_address, &plan->prologue, &owner,
            &plan->base.scratch_bytes)) {
        Py_DECREF(plan);
        return NULL;
    }
    plan->base.run = gpu_run;
    plan->base.run_many = gpu_run_many;
    plan->base.owner = Py_NewRef(owner);
    plan->make_error = Py_NewRef(make_error);
    plan->launch_tuple = Py_NewRef(launches);
    if (read_launches(plan) < 0) Py_CLEAR(plan);
    return (PyObject *)plan;
}

static void gpu_plan_dealloc(PyObject *self) {
    Py_XDECREF(((GpuPlan *)self)->make_error);
    Py_XDECREF(((GpuPlan *)self)->launch_tuple);
    PyMem_Free(((GpuPlan *)self)->launches);
    PlanType.tp_dealloc(self);
}

static PyTypeObject GpuPlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.GpuPlan",
    .tp_doc = "Kernel launches on an NVIDIA GPU.",
    .tp_basicsize = sizeof(GpuPlan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &PlanType,
    .tp_new = gpu_plan_new,
    .tp_dealloc = gpu_plan_dealloc,
};

int add_cuda(PyObject *module) { return PyModule_AddType(module, &GpuPlanType); }
