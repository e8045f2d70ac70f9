/* Reads the arrays of NumPy, PyTorch and CuPy, linking against none of them.

   Python calls `teach_library` with one of these the first time it meets the library:
     "numpy", ndarray, generic, asarray
     "torch", Tensor, Parameter, the DLPack exchange capsule or None, functions that are true when
              Python must see every call, forward_ad's globals, the profiler's globals, the type of
              a profiled range, is_grad_enabled, get_default_dtype, increment_version, the `Fields`
              of arrays/torch_fields.py
     "cupy",  ndarray */
#ifndef LANEWISE_ARRAYS_H
#define LANEWISE_ARRAYS_H

#include "../plan.h"

/* Each step of the fast path ends in one of these. A declined call goes to Python, with nothing
   written and no exception set. So does a staged call whose detour is stale. */
typedef enum { FAILED = -1, DECLINED = 0, DONE = 1, STALE = 2 } Outcome;

#define MAX_AXES 64
#define HOST (-1) /* any other device is the index of a GPU */

typedef struct {
    char *pointer;
    uint64_t dtype; /* equal for arrays of one library only if their dtypes are */
    int64_t itemsize;
    int device, rank;
    bool needs_gradient;
    int64_t shape[MAX_AXES], strides[MAX_AXES]; /* strides are in bytes */
} View;

static inline bool is_empty(const int64_t *shape, int rank) {
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] == 0) return true;
    return false;
}

/* A library's thread-local settings, read once a call. */
typedef struct {
    uint64_t promotion; /* what the result's dtype depends on */
    bool records_gradients;
    PyObject *profiler; /* while one runs, what makes a context manager of a name; else NULL */
} Settings;

typedef struct {
    Outcome (*read_settings)(Settings *settings); /* NULL if it has none */
    /* Declines an array whose values are not simply what its memory holds. */
    Outcome (*read)(PyObject *array, const Settings *settings, View *view);
    bool (*is_writable)(PyObject *array); /* NULL if all are */
    Outcome (*read_pointer)(PyObject *new_array, char **pointer);
    int (*mark_written)(PyObject *tuple_of_arrays); /* NULL if it need not be told */
} Reader;

extern const Reader numpy_library;

/* The library whose plain array type this is, or NULL. */
const Reader *library_of(PyTypeObject *type);

bool is_numpy_scalar(PyObject *value);

/* A new reference to what a NumPy scalar counts as beside arrays of `library`. */
PyObject *convert_numpy_scalar(PyObject *scalar, const Reader *library);

PyObject *teach_library(PyObject *module, PyObject *args);

#endif
