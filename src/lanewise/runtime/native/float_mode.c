/* The default floating-point mode as a context manager, for arithmetic done while compiling. */
#include "module.h"

#include "float_mode.h"

typedef struct {
    PyObject_HEAD
    FloatMode previous;
    bool entered;
} DefaultFloatMode;

static PyObject *enter(PyObject *object, PyObject *unused) {
    DefaultFloatMode *self = (DefaultFloatMode *)object;
    if (self->entered) return PyErr_Format(PyExc_RuntimeError, "the mode is already entered");
    self->previous = enter_default_float_mode();
    self->entered = true;
    Py_RETURN_NONE;
}

static PyObject *leave(PyObject *object, PyObject *exception) {
    DefaultFloatMode *self = (DefaultFloatMode *)object;
    if (self->entered) restore_float_mode(self->previous);
    self->entered = false;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", leave, METH_VARARGS, NULL},
    {NULL},
};

static PyTypeObject DefaultFloatModeType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "lanewise.runtime._native.DefaultFloatMode",
    .tp_doc = "Turns flush-to-zero and directed rounding off in this thread, then restores them.",
    .tp_basicsize = sizeof(DefaultFloatMode),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_methods = methods,
};

int add_float_mode(PyObject *module) { return PyModule_AddType(module, &DefaultFloatModeType); }
