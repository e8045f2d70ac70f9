#include "arguments.h"

#include <stdlib.h>
#include <string.h>

#include "../float_mode.h"

PyObject *constant_types;

/* Each item of a key starts with a tag that fixes its length, so no two calls share a key. */
enum {
    TAG_KEYWORD = 1,
    TAG_OBJECT,
    TAG_TUPLE,
    TAG_CONSTANT_INT,
    TAG_CONSTANT_FLOAT,
    TAG_BOOL,
    TAG_INT,
    TAG_UNSIGNED,
    TAG_FLOAT,
    TAG_COMPLEX,
    TAG_SCALAR,
    TAG_ARRAY,
    TAG_REPEAT,
    TAG_OVERLAP,
};

/* Deeper tuples are keyed by address. */
#define MAX_TUPLE_DEPTH 4

/* A key that has run out of room only counts its words; `read_request` then declines. */
static inline void add_word(Reading *reading, uint64_t word) {
    if (reading->key_length < MAX_KEY_WORDS) reading->key[reading->key_length] = word;
    reading->key_length++;
}

static inline void add_pair(Reading *reading, uint64_t tag, uint64_t word) {
    add_word(reading, tag);
    add_word(reading, word);
}

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Numbers and tuples by value, since each call may build its own; anything else by address. */
static void add_constant(Reading *reading, PyObject *value, int depth) {
    int overflow = 1;
    long long integer =
        PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    if (!overflow) {
        add_pair(reading, TAG_CONSTANT_INT, (uint64_t)integer);
    } else if (PyFloat_CheckExact(value)) {
        add_pair(reading, TAG_CONSTANT_FLOAT, bits_of(PyFloat_AS_DOUBLE(value)));
    } else if (PyTuple_Check(value) && depth < MAX_TUPLE_DEPTH && PyTuple_GET_SIZE(value) <= 64 &&
               reading->key_length < MAX_KEY_WORDS) {
        add_pair(reading, TAG_TUPLE | PyTuple_GET_SIZE(value) << 8, (uintptr_t)Py_TYPE(value));
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(value); i++)
            add_constant(reading, PyTuple_GET_ITEM(value, i), depth + 1);
    } else {
        add_pair(reading, TAG_OBJECT, (uintptr_t)value);
    }
}

/* Returns the tag of a Python number, or 0 for anything else or an integer beyond 64 bits. */
static int read_number(PyObject *value, uint64_t *slots) {
    if (PyFloat_CheckExact(value)) {
        slots[0] = bits_of(PyFloat_AS_DOUBLE(value));
        return TAG_FLOAT;
    }
    if (PyBool_Check(value)) {
        slots[0] = value == Py_True;
        return TAG_BOOL;
    }
    if (PyComplex_CheckExact(value)) {
        slots[0] = bits_of(PyComplex_RealAsDouble(value));
        slots[1] = bits_of(PyComplex_ImagAsDouble(value));
        return TAG_COMPLEX;
    }
    if (!PyLong_CheckExact(value)) return 0;
    int overflow;
    slots[0] = (uint64_t)PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow) return TAG_INT;
    slots[0] = PyLong_AsUnsignedLongLong(value);
    if (!PyErr_Occurred()) return TAG_UNSIGNED;
    PyErr_Clear();
    return 0;
}

/* The axes that leave no gap make up the width, and the others the period. */
static void find_period(const View *view, Argument *argument) {
    uint64_t absorbed = 0, before;
    argument->width = view->itemsize;
    do {
        before = absorbed;
        argument->period = 0;
        for (int axis = 0; axis < view->rank; axis++) {
            uintptr_t stride = llabs(view->strides[axis]);
            if (absorbed >> axis & 1 || view->shape[axis] < 2) continue;
            if (stride > argument->width) {
                argument->period = common_divisor(argument->period, stride);
            } else {
                argument->width += stride * (view->shape[axis] - 1);
                absorbed |= (uint64_t)1 << axis;
            }
        }
    } while (absorbed != before);
}

static Outcome read_array(PyObject *array, Context *context, Reading *reading, Argument *argument) {
    View view;
    view.needs_gradient = false;
    Outcome outcome = context->library->read(array, &context->settings, &view);
    if (outcome != DONE) return outcome;
    if (view.needs_gradient && !context->may_record) return DECLINED;
    context->needs_gradient |= view.needs_gradient;
    if (context->has_device && view.device != context->device) return DECLINED;
    context->device = view.device;
    context->has_device = true;

    uintptr_t low = (uintptr_t)view.pointer, high = low + view.itemsize;
    uint64_t alignment = view.device == HOST ? 0 : low % 16;
    add_pair(reading, TAG_ARRAY | view.rank << 8 | alignment << 16, view.dtype);
    for (int axis = 0; axis < view.rank; axis++) {
        add_pair(reading, view.shape[axis], view.strides[axis]);
        uintptr_t reach = (uintptr_t)view.strides[axis] * (uintptr_t)(view.shape[axis] - 1);
        *(view.strides[axis] < 0 ? &low : &high) += reach;
    }
    if (is_empty(view.shape, view.rank)) low = high = 0;
    *argument = (Argument){.role = ARRAY, .pointer = view.pointer, .low = low, .high = high};
    if (context->finds_periods) find_period(&view, argument);
    return DONE;
}

static Outcome read_numpy_scalar(PyObject *scalar, Context *context, Reading *reading,
                                 Argument *argument) {
    if (!context->converted && !(context->converted = PyList_New(0))) return FAILED;
    FloatMode mode = enter_default_float_mode();
    PyObject *value = convert_numpy_scalar(scalar, context->library);
    restore_float_mode(mode);
    int failed = !value || PyList_Append(context->converted, value) < 0;
    Py_XDECREF(value);
    if (failed) return FAILED;
    add_pair(reading, TAG_SCALAR, (uintptr_t)Py_TYPE(scalar));
    if (library_of(Py_TYPE(value)) == context->library)
        return read_array(value, context, reading, argument);
    int tag = read_number(value, argument->slots);
    argument->role = NUMBER;
    add_word(reading, tag);
    return tag ? DONE : DECLINED;
}

static Outcome read_value(const Request *request, int index, Context *context, Reading *reading) {
    PyObject *value = request->values[index];
    Argument *argument = &reading->arguments[index];
    if (request->keywords[index])
        add_pair(reading, TAG_KEYWORD, (uintptr_t)request->keywords[index]);
    if (!(request->static_mask >> index & 1)) {
        const Reader *library = library_of(Py_TYPE(value));
        if (library == context->library) return read_array(value, context, reading, argument);
        int tag = read_number(value, argument->slots);
        if (tag) {
            argument->role = NUMBER;
            add_word(reading, tag | (value == Py_True) << 8); /* a staged call compiles it in */
            return DONE;
        }
        if (value != Py_None && !PyUnicode_CheckExact(value)) {
            if (is_numpy_scalar(value)) return read_numpy_scalar(value, context, reading, argument);
            int is_constant = PySet_Contains(constant_types, (PyObject *)Py_TYPE(value));
            if (is_constant <= 0) return is_constant < 0 ? FAILED : DECLINED;
        }
    }
    argument->role = CONSTANT;
    add_constant(reading, value, 0);
    return DONE;
}

static Outcome read_out(const Request *request, int index, Context *context, Reading *reading) {
    PyObject *array = request->outs[index];
    Argument *argument = &reading->arguments[request->value_count + index];
    if (array == Py_None) {
        argument->role = CONSTANT;
        add_constant(reading, array, 0);
        return DONE;
    }
    const Reader *library = context->library;
    if (library_of(Py_TYPE(array)) != library) return DECLINED;
    if (library->is_writable && !library->is_writable(array)) return DECLINED;
    for (int i = 0; i < request->value_count; i++) {
        if (request->values[i] == array && reading->arguments[i].role == ARRAY) {
            *argument = reading->arguments[i];
            add_word(reading, TAG_REPEAT | i << 8);
            return DONE;
        }
    }
    return read_array(array, context, reading, argument);
}

/* Whether two views share a byte depends only on their shapes, strides and distance. So keying the
   distances of those whose extents meet lets Python's one exact answer stand for later calls. */
static void add_overlaps(const Request *request, Reading *reading) {
    for (int i = request->value_count; i < request->value_count + request->out_count; i++) {
        const Argument *out = &reading->arguments[i];
        for (int j = 0; j < i && out->role == ARRAY; j++) {
            const Argument *other = &reading->arguments[j];
            if (other->role == ARRAY && out->low < other->high && other->low < out->high)
                add_pair(reading, TAG_OVERLAP | i << 8 | j << 16, out->low - other->low);
        }
    }
}

/* The library of the first array, or NumPy if there is none. */
static Outcome choose_library(const Request *request, Context *context) {
    const Reader *library = NULL;
    for (int i = 0; i < request->value_count && !library; i++)
        if (!(request->static_mask >> i & 1)) library = library_of(Py_TYPE(request->values[i]));
    for (int i = 0; i < request->out_count && !library; i++)
        library = library_of(Py_TYPE(request->outs[i]));
    if (!library) library = &numpy_library;
    if (context->library) return library == context->library ? DONE : DECLINED;
    context->library = library;
    context->device = HOST;
    return library->read_settings ? library->read_settings(&context->settings) : DONE;
}

Outcome read_request(const Request *request, Context *context, Reading *reading) {
    Outcome outcome = choose_library(request, context);
    reading->key_length = 0;
    add_word(reading, request->value_count | request->out_count << 8 | request->batched << 16 |
                          (request->reduction != NULL) << 17 | request->out_is_tuple << 18);
    if (request->reduction) add_constant(reading, request->reduction, 0);
    for (int i = 0; i < request->value_count && outcome == DONE; i++)
        outcome = read_value(request, i, context, reading);
    for (int i = 0; i < request->out_count && outcome == DONE; i++)
        outcome = read_out(request, i, context, reading);
    if (outcome != DONE) return outcome;
    add_overlaps(request, reading);
    add_pair(reading, (uintptr_t)context->library, context->settings.promotion);
    add_word(reading, (uint64_t)context->device);
    return reading->key_length <= MAX_KEY_WORDS ? DONE : DECLINED;
}

PyObject *keyed_objects(const Request *request, const Reading *reading) {
    PyObject *objects = PyList_New(0);
    bool failed =
        !objects || (request->reduction && PyList_Append(objects, request->reduction) < 0);
    for (int i = 0; i < request->value_count && !failed; i++) {
        PyObject *value = request->values[i], *keyword = request->keywords[i];
        if (reading->arguments[i].role != CONSTANT) value = (PyObject *)Py_TYPE(value);
        failed =
            PyList_Append(objects, value) < 0 || (keyword && PyList_Append(objects, keyword) < 0);
    }
    if (failed) Py_CLEAR(objects);
    return objects;
}
