/* `Replayer`, the base of Kernel and Job: repeats a planned call without entering Python. */
#include "../module.h"

#include <stddef.h>
#include <string.h>

#include "replay.h"

static PyObject *out_name, *call_name;
/* By a kernel's name, a function that takes a tuple of a job, its results and its variant, and
   then its values. NULL at first. */
static PyObject *recorders;

/* From Python's arguments to a Request */

static void start_request(Request *request, PyObject *reduction, bool batched) {
    request->value_count = request->out_count = 0;
    request->static_mask = 0;
    request->out_is_tuple = false;
    request->reduction = reduction == Py_None ? NULL : reduction;
    request->batched = batched;
    request->ran = NULL;
    request->is_public = request->is_detour = false;
}

static bool add_positional(const Replayer *self, Request *request, PyObject *const *values,
                           Py_ssize_t count) {
    if (count >= MAX_VALUES) return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        request->values[i] = values[i];
        request->keywords[i] = NULL;
    }
    request->value_count = (int)count;
    request->static_mask = self->static_positions & (((uint64_t)1 << count) - 1);
    return true;
}

static bool add_keyword(const Replayer *self, Request *request, PyObject *name, PyObject *value) {
    if (request->value_count == MAX_VALUES || !PyUnicode_CheckExact(name)) return false;
    int index = request->value_count++;
    request->values[index] = value;
    request->keywords[index] = name;
    if (PySet_GET_SIZE(self->static_names) && PySet_Contains(self->static_names, name) > 0)
        request->static_mask |= (uint64_t)1 << index;
    return true;
}

static bool add_out(Request *request, PyObject *out) {
    if (out == Py_None) return true;
    request->out_is_tuple = PyTuple_Check(out);
    Py_ssize_t count = request->out_is_tuple ? PyTuple_GET_SIZE(out) : 1;
    if (count > MAX_OUTS) return false;
    for (Py_ssize_t i = 0; i < count; i++)
        request->outs[i] = request->out_is_tuple ? PyTuple_GET_ITEM(out, i) : out;
    request->out_count = (int)count;
    return true;
}

static bool add_tuple(const Replayer *self, Request *request, PyObject *values) {
    return self->replays && PyTuple_Check(values) &&
           add_positional(self, request, &PyTuple_GET_ITEM(values, 0), PyTuple_GET_SIZE(values));
}

static bool add_dict(const Replayer *self, Request *request, PyObject *kwargs) {
    bool fits = PyDict_Check(kwargs);
    PyObject *name, *value;
    for (Py_ssize_t position = 0; fits && PyDict_Next(kwargs, &position, &name, &value);)
        fits = add_keyword(self, request, name, value);
    return fits;
}

static bool is_out_name(PyObject *name) {
    if (name == out_name) return true;
    return !PyUnicode_CHECK_INTERNED(name) && PyUnicode_Compare(name, out_name) == 0;
}

/* One call */

static Outcome make_outputs(const Replay *replay, const Request *request, const Context *context,
                            PyObject **outputs, char **pointers) {
    Outcome outcome = DONE;
    for (Py_ssize_t i = 0; i < replay->output_count; i++) {
        PyObject *allocator = PyTuple_GET_ITEM(replay->allocators, i);
        outputs[i] = NULL;
        if (allocator == Py_None)
            outputs[i] = Py_NewRef(request->outs[i]);
        else if (outcome == DONE)
            outcome = allocate_array(allocator, context, &outputs[i], &pointers[i]);
    }
    return outcome;
}

/* The outs that were given, as a new tuple. */
static PyObject *given_outs(const Request *request) {
    int count = 0;
    for (int i = 0; i < request->out_count; i++) count += request->outs[i] != Py_None;
    PyObject *given = PyTuple_New(count);
    for (int i = 0; given && i < request->out_count; i++)
        if (request->outs[i] != Py_None)
            PyTuple_SET_ITEM(given, --count, Py_NewRef(request->outs[i]));
    return given;
}

/* A failed check declines: nothing was written, and Python raises the error. */
static Outcome launch(const Replay *replay, const Request *request, const Context *context,
                      Feed *call) {
    PyObject *scratch = NULL, *written = NULL;
    Outcome outcome = read_stream(replay, &call->stream) < 0 ? FAILED : DONE;
    if (outcome == DONE && replay->plan->scratch_bytes) {
        char *address = NULL;
        outcome = allocate_array(replay->scratch_allocator, context, &scratch, &address);
        call->scratch = address;
    }
    if (outcome == DONE && request->out_count && context->library->mark_written)
        if (!(written = given_outs(request))) outcome = FAILED;
    if (outcome == DONE) {
        int check = replay->plan->run(replay->plan, call);
        if (check <= 0 && written && mark_written(context->library, written) < 0)
            check = RUN_FAILED;
        outcome = check == 0 ? DONE : check > 0 ? DECLINED : FAILED;
    }
    Py_XDECREF(scratch);
    Py_XDECREF(written);
    return outcome;
}

static PyObject *make_result(const Replay *replay, PyObject **outputs) {
    for (Py_ssize_t i = 0; i < replay->output_count; i++)
        if (PyTuple_GET_ITEM(replay->allocators, i) != Py_None &&
            present_array(replay, &outputs[i]))
            return NULL;
    if (!replay->returns_tuple) return Py_NewRef(outputs[0]);
    PyObject *tuple = PyTuple_New(replay->output_count);
    for (Py_ssize_t i = 0; tuple && i < replay->output_count; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(outputs[i]));
    return tuple;
}

static Outcome run_replay(const Replay *replay, const Request *request, const Context *context,
                          const Reading *reading, PyObject **result) {
    char *pointers[MAX_POINTERS], *parts[MAX_POINTERS];
    uint64_t numbers[MAX_SLOTS];
    PyObject *outputs[MAX_OUTS];
    Feed call = {
        .pointers = replay->part_count ? parts : pointers, .numbers = numbers, .holds_gil = true};
    feed_replay(replay, request, reading, pointers, numbers);
    Outcome outcome =
        make_outputs(replay, request, context, outputs, pointers + replay->input_count);
    for (Py_ssize_t i = 0; i < replay->part_count && outcome == DONE; i++)
        parts[i] = (char *)((uintptr_t)pointers[replay->parts[i].argument] + replay->parts[i].word);
    if (outcome == DONE) outcome = launch(replay, request, context, &call);
    if (outcome == DONE && report_variant(replay, request) < 0) outcome = FAILED;
    if (outcome == DONE && !(*result = make_result(replay, outputs))) outcome = FAILED;
    for (Py_ssize_t i = 0; i < replay->output_count; i++) Py_XDECREF(outputs[i]);
    return outcome;
}

/* Has autograd record a call that has run, and replaces its result by the one that is followed. */
static Outcome record_gradient(const Replay *replay, const Request *request, PyObject **result) {
    PyObject *args[1 + MAX_VALUES];
    memcpy(args + 1, request->values, request->value_count * sizeof *args);
    PyObject *recorder = PyObject_GetItem(recorders, replay->name);
    args[0] = recorder ? PyTuple_Pack(3, replay->job, *result, replay->selection) : NULL;
    Py_SETREF(*result,
              args[0] ? PyObject_Vectorcall(recorder, args, 1 + request->value_count, NULL) : NULL);
    Py_XDECREF(args[0]);
    Py_XDECREF(recorder);
    return *result ? DONE : FAILED;
}

/* Not inlined, so that its large frame is gone before a declined call recurses into Python. */
__attribute__((noinline)) Outcome replay_call(Replayer *self, const Request *request,
                                              PyObject **result) {
    Context context = {.may_record = recorders && request->is_public && !request->out_count};
    Reading reading;
    Replay *replay = NULL;
    PyObject *range = NULL;
    Outcome outcome = read_request(request, &context, &reading);
    if (outcome == DONE) outcome = find_replay(self, request, &reading, &replay);
    if (outcome == DONE && replay->detour) {
        outcome = take_detour(self, replay, request, result);
    } else if (outcome == DONE && context.needs_gradient && replay->job == Py_None) {
        outcome = DECLINED; /* the forward pass saves totals for the backward one */
    } else if (outcome == DONE) {
        outcome = begin_range(replay, &context, &range);
        if (outcome == DONE) outcome = run_replay(replay, request, &context, &reading, result);
        end_range(range);
        if (outcome == DONE && context.needs_gradient)
            outcome = record_gradient(replay, request, result);
    }
    Py_XDECREF(replay);
    Py_XDECREF(context.converted);
    return outcome;
}

/* The type */

static PyObject *replayer_vectorcall(PyObject *object, PyObject *const *args, size_t flags,
                                     PyObject *names) {
    Replayer *self = (Replayer *)object;
    Py_ssize_t count = PyVectorcall_NARGS(flags);
    Request request;
    start_request(&request, NULL, false);
    request.is_public = true;
    bool fits = self->replays && add_positional(self, &request, args, count);
    for (Py_ssize_t i = 0; fits && names && i < PyTuple_GET_SIZE(names); i++) {
        PyObject *name = PyTuple_GET_ITEM(names, i), *value = args[count + i];
        fits =
            is_out_name(name) ? add_out(&request, value) : add_keyword(self, &request, name, value);
    }
    PyObject *result = NULL;
    if (fits && replay_call(self, &request, &result) != DECLINED) return result;
    PyObject *method = PyObject_GetAttr(object, call_name);
    if (!method) return NULL;
    result = PyObject_Vectorcall(method, args, flags, names);
    Py_DECREF(method);
    return result;
}

static PyObject *replayer_reduce(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    if (count != 3) return PyErr_Format(PyExc_TypeError, "expected args, kwargs and options");
    Replayer *self = (Replayer *)object;
    Request request;
    PyObject *result = NULL;
    start_request(&request, args[2], false);
    request.is_public = true;
    /* A list of axes could change while its address stays the same. */
    bool is_fixed = PyObject_Hash(args[2]) != -1;
    if (!is_fixed) PyErr_Clear();
    if (is_fixed && add_tuple(self, &request, args[0]) && add_dict(self, &request, args[1]) &&
        replay_call(self, &request, &result) != DECLINED)
        return result;
    Py_RETURN_NOTIMPLEMENTED;
}

static PyObject *replay_values(Replayer *self, PyObject *const *args, Py_ssize_t count,
                               bool batched) {
    if (count != 3 || (args[2] != Py_None && !PyList_Check(args[2])))
        return PyErr_Format(PyExc_TypeError, "expected values, out, and a list or None");
    Request request;
    PyObject *result = NULL;
    start_request(&request, NULL, batched);
    if (args[2] != Py_None) request.ran = args[2];
    if (add_tuple(self, &request, args[0]) && add_out(&request, args[1]) &&
        (batched ? replay_foreach : replay_call)(self, &request, &result) != DECLINED)
        return result;
    Py_RETURN_NOTIMPLEMENTED;
}

static PyObject *replayer_replay(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    return replay_values((Replayer *)self, args, count, false);
}

static PyObject *replayer_replay_each(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    return replay_values((Replayer *)self, args, count, true);
}

static int replayer_init(PyObject *object, PyObject *args, PyObject *kwargs) {
    Replayer *self = (Replayer *)object;
    unsigned long long positions;
    PyObject *names;
    if (!PyArg_ParseTuple(args, "KO!:Replayer", &positions, &PyFrozenSet_Type, &names)) return -1;
    PyObject *replays = PyDict_New();
    if (!replays) return -1;
    self->static_positions = positions;
    self->vectorcall = replayer_vectorcall;
    Py_XSETREF(self->static_names, Py_NewRef(names));
    Py_XSETREF(self->replays, replays);
    return 0;
}

static int replayer_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((Replayer *)self)->replays);
    return 0;
}

static int replayer_clear(PyObject *self) {
    Py_CLEAR(((Replayer *)self)->replays);
    return 0;
}

static void replayer_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    replayer_clear(self);
    Py_XDECREF(((Replayer *)self)->static_names);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef replayer_methods[] = {
    {"_replay", (PyCFunction)(void (*)(void))replayer_replay, METH_FASTCALL,
     "Runs a call, or returns NotImplemented having written nothing."},
    {"_replay_each", (PyCFunction)(void (*)(void))replayer_replay_each, METH_FASTCALL,
     "Runs a foreach, or returns NotImplemented having written nothing."},
    {"_replay_reduction", (PyCFunction)(void (*)(void))replayer_reduce, METH_FASTCALL,
     "Runs a reduction, or returns NotImplemented having written nothing."},
    {NULL},
};

PyTypeObject ReplayerType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.Replayer",
    .tp_doc = "Repeats calls that a subclass plans in `_record`.",
    .tp_basicsize = sizeof(Replayer),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_init = replayer_init,
    .tp_traverse = replayer_traverse,
    .tp_clear = replayer_clear,
    .tp_dealloc = replayer_dealloc,
    .tp_methods = replayer_methods,
};

/* The interpreter prefers vectorcall to `__call__`, which stays a Python function: the fast path
   falls back on it, and tools that read bytecode, such as torch.compile, can step into it. */
static PyObject *call_natively(PyObject *module, PyObject *subclass) {
    if (!PyType_Check(subclass) || !PyType_IsSubtype((PyTypeObject *)subclass, &ReplayerType))
        return PyErr_Format(PyExc_TypeError, "expected a subclass of Replayer");
    PyTypeObject *type = (PyTypeObject *)subclass;
    type->tp_vectorcall_offset = offsetof(Replayer, vectorcall);
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    Py_RETURN_NONE;
}

static PyObject *set_missing(PyObject *module, PyObject *missing) {
    Py_XSETREF(missing_item, Py_NewRef(missing));
    Py_RETURN_NONE;
}

static PyObject *set_recorders(PyObject *module, PyObject *mapping) {
    Py_XSETREF(recorders, Py_NewRef(mapping));
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"call_natively", call_natively, METH_O, "Makes calls of a subclass try the fast path first."},
    {"make_detour", make_detour, METH_VARARGS, "Makes the replay of a staged call."},
    {"teach_library", teach_library, METH_VARARGS, "Teaches the fast path a library's arrays."},
    {"set_recorders", set_recorders, METH_O, "Names what records replayed calls with autograd."},
    {"set_missing", set_missing, METH_O, "Names what a guard expects of an absent item."},
    {NULL},
};

int add_fast_path(PyObject *module) {
    out_name = PyUnicode_InternFromString("out");
    call_name = PyUnicode_InternFromString("__call__");
    constant_types = PySet_New(NULL);
    if (!out_name || !call_name || !constant_types) return -1;
    if (PyModule_AddObjectRef(module, "CONSTANT_TYPES", constant_types) < 0) return -1;
    if (add_replay(module) < 0 || PyModule_AddType(module, &ReplayerType) < 0) return -1;
    if (PyModule_AddType(module, &EmptyPlanType) < 0) return -1;
    return PyModule_AddFunctions(module, functions);
}
