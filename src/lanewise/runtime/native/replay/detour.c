/* A detour stands in a kernel's table for a staged call. It hands the call to another job, with
   the captured arrays and the sizes as further values (see kernel/staging.py). */
#include "replay.h"

enum { JOB, PLACES, SIZES, ASSEMBLER };
/* A place is a watch without its guard, followed by the array's type, and its shape or None. */
enum { KIND, HOLDER, KEY, TYPE, SHAPE, PLACE_LENGTH };

PyObject *make_detour(PyObject *module, PyObject *args) {
    PyObject *job, *places, *sizes, *assembler;
    if (!PyArg_ParseTuple(args, "O!O!O!O:make_detour", &ReplayerType, &job, &PyTuple_Type, &places,
                          &PyTuple_Type, &sizes, &assembler))
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(places); i++) {
        PyObject *place = PyTuple_GET_ITEM(places, i);
        if (!PyTuple_Check(place) || PyTuple_GET_SIZE(place) != PLACE_LENGTH ||
            !PyLong_Check(PyTuple_GET_ITEM(place, KIND)) ||
            !PyType_Check(PyTuple_GET_ITEM(place, TYPE)))
            return PyErr_Format(PyExc_ValueError, "expected the place of an array");
    }
    Replay *replay = (Replay *)ReplayType.tp_alloc(&ReplayType, 0);
    if (!replay) return NULL;
    replay->detour = Py_NewRef(args);
    if (!(replay->guards = PyTuple_New(0))) Py_CLEAR(replay);
    return (PyObject *)replay;
}

/* A new reference to the array at a place, or NULL if what is there needs another detour. */
static PyObject *fetch(PyObject *const *place) {
    PyObject *found = look_at(PyLong_AsLong(place[KIND]), place[HOLDER], place[KEY]);
    if (!found) return NULL;
    PyTypeObject *expected = (PyTypeObject *)place[TYPE];
    const Reader *library = library_of(expected);
    bool fits = Py_IS_TYPE(found, expected) || (library && library == library_of(Py_TYPE(found)));
    if (fits && place[SHAPE] != Py_None) {
        PyObject *shape = PyObject_GetAttrString(found, "shape");
        fits = shape && PyObject_RichCompareBool(shape, place[SHAPE], Py_EQ) > 0;
        Py_XDECREF(shape);
        PyErr_Clear();
    }
    if (!fits) Py_CLEAR(found);
    return found;
}

Outcome take_detour(Replayer *kernel, const Replay *replay, const Request *given,
                    PyObject **result) {
    PyObject *const *detour = &PyTuple_GET_ITEM(replay->detour, 0);
    Replayer *job = (Replayer *)detour[JOB];
    Py_ssize_t place_count = PyTuple_GET_SIZE(detour[PLACES]), fetched = 0;
    Py_ssize_t size_count = PyTuple_GET_SIZE(detour[SIZES]);
    if (given->value_count + place_count + size_count >= MAX_VALUES || !job->replays)
        return DECLINED;

    Request request = *given;
    request.is_detour = true;
    request.value_count += (int)(place_count + size_count);
    for (int i = 0; i < request.value_count; i++) request.keywords[i] = NULL;
    PyObject **arrays = request.values + given->value_count;
    for (Py_ssize_t i = 0; i < size_count; i++)
        arrays[place_count + i] = PyTuple_GET_ITEM(detour[SIZES], i);
    for (; fetched < place_count; fetched++) {
        PyObject *place = PyTuple_GET_ITEM(detour[PLACES], fetched);
        if (!(arrays[fetched] = fetch(&PyTuple_GET_ITEM(place, 0)))) break;
    }
    Outcome outcome = fetched == place_count ? replay_call(job, &request, result) : STALE;
    while (fetched--) Py_DECREF(arrays[fetched]);

    if (outcome == STALE) {
        PyDict_Clear(kernel->replays);
        return DECLINED;
    }
    if (outcome != DONE || detour[ASSEMBLER] == Py_None) return outcome;
    Py_SETREF(*result, PyObject_CallOneArg(detour[ASSEMBLER], *result));
    return *result ? DONE : FAILED;
}
