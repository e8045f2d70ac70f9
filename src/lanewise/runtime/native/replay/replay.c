#include "replay.h"

#include <string.h>

/* Room for the distinct shapes of a large model's parameters, several times over. */
#define TABLE_LIMIT 1024

PyObject *missing_item;
static PyObject *holds_name, *record_name;

/* The type */

static int read_pairs(PyObject *pairs, Source *sources) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(pairs); i++) {
        long long argument;
        unsigned long long word;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "LK", &argument, &word)) return -1;
        sources[i] = (Source){argument, word};
    }
    return 0;
}

static int read_sources(Replay *replay, PyObject *inputs, PyObject *slots, PyObject *parts) {
    replay->input_count = PyTuple_GET_SIZE(inputs);
    replay->slot_count = PyTuple_GET_SIZE(slots);
    replay->part_count = PyTuple_GET_SIZE(parts);
    replay->sources =
        PyMem_New(Source, replay->input_count + replay->slot_count + replay->part_count);
    if (!replay->sources) return PyErr_NoMemory(), -1;
    replay->parts = replay->sources + replay->input_count + replay->slot_count;
    for (Py_ssize_t i = 0; i < replay->input_count; i++) {
        replay->sources[i] = (Source){PyLong_AsLongLong(PyTuple_GET_ITEM(inputs, i)), 0};
        if (PyErr_Occurred()) return -1;
    }
    if (read_pairs(slots, replay->sources + replay->input_count) < 0) return -1;
    return read_pairs(parts, replay->parts);
}

static bool is_consistent(const Replay *replay) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(replay->guards); i++) {
        PyObject *watch = PyTuple_GET_ITEM(replay->guards, i);
        if (!PyTuple_Check(watch) || PyTuple_GET_SIZE(watch) != 5) return false;
        if (!PyLong_Check(PyTuple_GET_ITEM(watch, 1))) return false;
    }
    Py_ssize_t array_count = replay->input_count + replay->output_count;
    for (Py_ssize_t i = 0; i < replay->part_count; i++)
        if (replay->parts[i].argument < 0 || replay->parts[i].argument >= array_count) return false;
    const Plan *plan = replay->plan;
    return replay->output_count > 0 && plan->number_count == replay->slot_count &&
           replay->part_count <= MAX_POINTERS &&
           plan->pointer_count == (replay->part_count ? replay->part_count : array_count) &&
           (!plan->scratch_bytes || replay->scratch_allocator != Py_None);
}

static PyObject *replay_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *plan, *inputs, *slots, *allocators, *guards, *scratch, *stream, *presenter, *parts;
    PyObject *job, *name, *selection;
    int returns_tuple;
    if (!PyArg_ParseTuple(args, "O!O!O!O!OUOO!pOOOO!:Replay", &PlanType, &plan, &PyTuple_Type,
                          &inputs, &PyTuple_Type, &slots, &PyTuple_Type, &allocators, &job, &name,
                          &selection, &PyTuple_Type, &guards, &returns_tuple, &scratch, &stream,
                          &presenter, &PyTuple_Type, &parts))
        return NULL;
    Replay *replay = (Replay *)type->tp_alloc(type, 0);
    if (!replay) return NULL;
    replay->plan = (Plan *)Py_NewRef(plan);
    replay->allocators = Py_NewRef(allocators);
    replay->output_count = PyTuple_GET_SIZE(allocators);
    replay->job = Py_NewRef(job);
    replay->name = Py_NewRef(name);
    replay->selection = Py_NewRef(selection);
    replay->guards = Py_NewRef(guards);
    replay->scratch_allocator = Py_NewRef(scratch);
    replay->stream_getter = Py_NewRef(stream);
    replay->presenter = Py_NewRef(presenter);
    replay->returns_tuple = returns_tuple;
    if (read_sources(replay, inputs, slots, parts) == 0 && !is_consistent(replay))
        PyErr_SetString(PyExc_ValueError, "the replay does not match its plan");
    if (PyErr_Occurred()) Py_CLEAR(replay);
    return (PyObject *)replay;
}

/* Any cycle passes through a kernel's table, and is broken there. */
static int replay_traverse(PyObject *self, visitproc visit, void *arg) {
    Replay *replay = (Replay *)self;
    Py_VISIT(replay->allocators);
    Py_VISIT(replay->job);
    Py_VISIT(replay->selection);
    Py_VISIT(replay->guards);
    Py_VISIT(replay->scratch_allocator);
    Py_VISIT(replay->stream_getter);
    Py_VISIT(replay->presenter);
    Py_VISIT(replay->detour);
    Py_VISIT(replay->keyed);
    return 0;
}

static void replay_dealloc(PyObject *self) {
    Replay *replay = (Replay *)self;
    PyObject_GC_UnTrack(self);
    Py_XDECREF(replay->plan);
    Py_XDECREF(replay->allocators);
    Py_XDECREF(replay->job);
    Py_XDECREF(replay->name);
    Py_XDECREF(replay->selection);
    Py_XDECREF(replay->guards);
    Py_XDECREF(replay->scratch_allocator);
    Py_XDECREF(replay->stream_getter);
    Py_XDECREF(replay->presenter);
    Py_XDECREF(replay->detour);
    Py_XDECREF(replay->keyed);
    PyMem_Free(replay->sources);
    PyMem_Free(replay->key);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject ReplayType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.Replay",
    .tp_doc = "A plan, and how to feed it from the arguments of a call.",
    .tp_basicsize = sizeof(Replay),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = replay_new,
    .tp_traverse = replay_traverse,
    .tp_dealloc = replay_dealloc,
};

int add_replay(PyObject *module) {
    holds_name = PyUnicode_InternFromString("holds");
    record_name = PyUnicode_InternFromString("_record");
    return holds_name && record_name ? PyModule_AddType(module, &ReplayType) : -1;
}

/* The table */

/* A key's hash, small enough to be a one-digit Python integer. */
static PyObject *hash_key(const Reading *reading) {
    uint64_t hash = 0;
    for (unsigned i = 0; i < reading->key_length; i++)
        hash = ((hash << 23 | hash >> 41) ^ reading->key[i]) * 0x9e3779b97f4a7c15;
    return PyLong_FromLong((long)(hash >> 34));
}

/* The kinds of watch, as planning/replay.py numbers them. */
enum { WATCH_NOTHING, WATCH_ITEM, WATCH_CELL, WATCH_FUNCTION, WATCH_ATTRIBUTE, WATCH_EMPTY };

PyObject *look_at(long kind, PyObject *place, PyObject *key) {
    if (kind == WATCH_ATTRIBUTE) {
        PyObject *found = PyObject_GetAttr(place, key);
        if (!found) PyErr_Clear();
        return found;
    }
    PyObject *found;
    if (kind == WATCH_ITEM && PyDict_CheckExact(place))
        found = PyDict_GetItem(place, key);
    else if (kind == WATCH_CELL && PyCell_Check(place))
        found = PyCell_GET(place);
    else
        return NULL;
    return Py_NewRef(found ? found : missing_item);
}

static bool finds_expected(long kind, PyObject *place, PyObject *key, PyObject *expected) {
    if (kind == WATCH_FUNCTION && PyFunction_Check(place)) {
        PyObject *defaults = PyFunction_GET_DEFAULTS(place);
        return PyFunction_GET_CODE(place) == key && (defaults ? defaults : Py_None) == expected;
    }
    if (kind == WATCH_EMPTY) return PyDict_Check(place) && !PyDict_GET_SIZE(place);
    PyObject *found = look_at(kind, place, key);
    bool is_expected = found == expected;
    if (kind == WATCH_ATTRIBUTE && found && PyMethod_Check(found) && PyMethod_Check(expected))
        is_expected = PyMethod_GET_FUNCTION(found) == PyMethod_GET_FUNCTION(expected) &&
                      PyMethod_GET_SELF(found) == PyMethod_GET_SELF(expected);
    Py_XDECREF(found);
    return is_expected;
}

static Outcome guards_hold(const Replay *replay) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(replay->guards); i++) {
        PyObject *const *watch = &PyTuple_GET_ITEM(PyTuple_GET_ITEM(replay->guards, i), 0);
        if (finds_expected(PyLong_AsLong(watch[1]), watch[2], watch[3], watch[4])) continue;
        PyObject *answer = PyObject_CallMethodNoArgs(watch[0], holds_name);
        int holds = answer ? PyObject_IsTrue(answer) : -1;
        Py_XDECREF(answer);
        if (holds <= 0) return holds < 0 ? FAILED : DECLINED;
    }
    return DONE;
}

/* Whether Python took each argument for what the key says it is. */
static bool agrees(const Replay *replay, const Request *request, const Reading *reading) {
    if (replay->detour) return !request->batched && !request->is_detour;
    if (replay->output_count > MAX_OUTS || replay->slot_count > MAX_SLOTS) return false;
    if (replay->input_count > request->value_count) return false;
    Role roles[MAX_VALUES] = {CONSTANT};
    for (Py_ssize_t i = 0; i < replay->input_count + replay->slot_count; i++) {
        Source source = replay->sources[i];
        bool is_input = i < replay->input_count;
        if (source.argument < 0 && !is_input) continue;
        if (source.argument < 0 || source.argument >= request->value_count || source.word > 1)
            return false;
        roles[source.argument] = is_input ? ARRAY : NUMBER;
    }
    for (int i = 0; i < request->value_count; i++)
        if (roles[i] != reading->arguments[i].role) return false;
    for (Py_ssize_t i = 0; i < replay->output_count; i++) {
        bool is_given = i < request->out_count && request->outs[i] != Py_None;
        if (is_given != (PyTuple_GET_ITEM(replay->allocators, i) == Py_None)) return false;
    }
    return true;
}

static PyObject *pack(PyObject *const *items, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i]));
    return tuple;
}

/* Returns a new reference to a Replay or None. */
static PyObject *ask_python(Replayer *replayer, const Request *request) {
    int positional = 0;
    while (positional < request->value_count && !request->keywords[positional]) positional++;
    PyObject *values = pack(request->values, request->value_count);
    PyObject *keywords = pack(request->keywords + positional, request->value_count - positional);
    PyObject *out = request->out_is_tuple
                        ? pack(request->outs, request->out_count)
                        : Py_NewRef(request->out_count ? request->outs[0] : Py_None);
    PyObject *answer = NULL;
    if (values && keywords && out)
        answer = PyObject_CallMethodObjArgs((PyObject *)replayer, record_name, values, keywords,
                                            out, request->reduction ? request->reduction : Py_None,
                                            request->batched ? Py_True : Py_False, NULL);
    Py_XDECREF(values);
    Py_XDECREF(keywords);
    Py_XDECREF(out);
    return answer;
}

/* Drops the oldest replay of a full table. */
static int make_room(PyObject *table) {
    if (PyDict_GET_SIZE(table) < TABLE_LIMIT) return 0;
    Py_ssize_t position = 0;
    PyObject *oldest;
    PyDict_Next(table, &position, &oldest, NULL);
    Py_INCREF(oldest);
    int status = PyDict_DelItem(table, oldest);
    Py_DECREF(oldest);
    return status;
}

static Outcome learn(Replayer *replayer, const Request *request, const Reading *reading,
                     PyObject *hash, Replay **found) {
    Replay *replay = *found = (Replay *)ask_python(replayer, request);
    if (!replay && request->is_detour && PyErr_ExceptionMatches(PyExc_Exception))
        return PyErr_Clear(), STALE;
    if (!replay) return FAILED;
    if (!Py_IS_TYPE(replay, &ReplayType) || replay->key || !agrees(replay, request, reading))
        return DECLINED;
    replay->key = PyMem_New(uint64_t, reading->key_length);
    if (!replay->key) return PyErr_NoMemory(), FAILED;
    replay->key_length = reading->key_length;
    memcpy(replay->key, reading->key, reading->key_length * sizeof(uint64_t));
    replay->keyed = keyed_objects(request, reading);
    if (!replay->keyed || make_room(replayer->replays) < 0) return FAILED;
    return PyDict_SetItem(replayer->replays, hash, (PyObject *)replay) < 0 ? FAILED : DONE;
}

Outcome find_replay(Replayer *replayer, const Request *request, const Reading *reading,
                    Replay **found) {
    PyObject *hash = hash_key(reading);
    if (!hash) return FAILED;
    Replay *replay = (Replay *)Py_XNewRef(PyDict_GetItem(replayer->replays, hash));
    Outcome outcome = DECLINED;
    if (replay && replay->key_length == reading->key_length &&
        !memcmp(replay->key, reading->key, reading->key_length * sizeof(uint64_t)))
        outcome = guards_hold(replay);
    if (outcome == DECLINED) {
        Py_XDECREF(replay);
        outcome = learn(replayer, request, reading, hash, &replay);
    }
    Py_DECREF(hash);
    if (outcome != DONE) Py_CLEAR(replay);
    *found = replay;
    return outcome;
}

/* The steps of a replay */

void feed_replay(const Replay *replay, const Request *request, const Reading *reading,
                 char **pointers, uint64_t *numbers) {
    const Argument *arguments = reading->arguments;
    const Source *source = replay->sources;
    for (Py_ssize_t i = 0; i < replay->input_count; i++, source++)
        pointers[i] = arguments[source->argument].pointer;
    for (Py_ssize_t i = 0; i < replay->slot_count; i++, source++)
        numbers[i] =
            source->argument < 0 ? source->word : arguments[source->argument].slots[source->word];
    for (int i = 0; i < request->out_count && i < replay->output_count; i++)
        if (request->outs[i] != Py_None)
            pointers[replay->input_count + i] = arguments[request->value_count + i].pointer;
}

Outcome allocate_array(PyObject *allocator, const Context *context, PyObject **array,
                       char **pointer) {
    *array = PyObject_CallNoArgs(allocator);
    return find_memory(context, array, pointer);
}

Outcome find_memory(const Context *context, PyObject **array, char **pointer) {
    if (!*array) return FAILED;
    Outcome outcome = context->library->read_pointer(*array, pointer);
    if (outcome == DONE && context->device != HOST && (uintptr_t)*pointer % 16) outcome = DECLINED;
    if (outcome != DONE) Py_CLEAR(*array);
    return outcome;
}

int present_array(const Replay *replay, PyObject **array) {
    if (replay->presenter == Py_None) return 0;
    PyObject *presented = PyObject_CallOneArg(replay->presenter, *array);
    if (!presented) return -1;
    Py_SETREF(*array, presented);
    return 0;
}

int report_variant(const Replay *replay, const Request *request) {
    return request->ran ? PyList_Append(request->ran, replay->selection) : 0;
}

Outcome begin_range(const Replay *replay, const Context *context, PyObject **range) {
    *range = NULL;
    if (!context->settings.profiler) return DONE;
    *range = PyObject_CallOneArg(context->settings.profiler, replay->name);
    PyObject *entered = *range ? PyObject_CallMethod(*range, "__enter__", NULL) : NULL;
    if (!entered) Py_CLEAR(*range);
    Py_XDECREF(entered);
    return *range ? DONE : FAILED;
}

void end_range(PyObject *range) {
    if (!range) return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *left = PyObject_CallMethod(range, "__exit__", "OOO", Py_None, Py_None, Py_None);
    if (!left) PyErr_WriteUnraisable(range);
    Py_XDECREF(left);
    Py_DECREF(range);
    PyErr_Restore(type, value, traceback);
}

int read_stream(const Replay *replay, void **stream) {
    *stream = NULL;
    if (replay->stream_getter == Py_None) return 0;
    PyObject *handle = PyObject_CallNoArgs(replay->stream_getter);
    if (!handle) return -1;
    *stream = PyLong_AsVoidPtr(handle);
    Py_DECREF(handle);
    return PyErr_Occurred() ? -1 : 0;
}

int mark_written(const Reader *library, PyObject *arrays) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    int status = library->mark_written(arrays);
    if (type) PyErr_Restore(type, value, traceback);
    return type ? -1 : status;
}
