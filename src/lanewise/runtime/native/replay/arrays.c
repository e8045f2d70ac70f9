#include "arrays.h"

#include <string.h>

static struct {
    PyObject *item, *requires_grad, *current_level, *is_profiler_enabled;
    PyObject *data, *ptr, *device_id, *shape, *strides, *dtype;
    PyObject *data_ptr, *stride, *itemsize, *is_cpu, *is_cuda, *get_device;
} names;

/* Takes a new reference or NULL. Returns its truth, or -1. */
static int consume_truth(PyObject *value) {
    if (!value) return -1;
    int truth = PyObject_IsTrue(value);
    Py_DECREF(value);
    return truth;
}

/* Takes a new reference to an integer, or NULL. */
static int consume_integer(PyObject *value, int64_t *integer) {
    if (!value) return -1;
    *integer = PyLong_AsLongLong(value);
    Py_DECREF(value);
    return *integer == -1 && PyErr_Occurred() ? -1 : 0;
}

/* Takes a new reference to a tuple of integers, or NULL. Returns its length, or -1. */
static int consume_axes(PyObject *tuple, int64_t *values) {
    if (!tuple) return -1;
    Py_ssize_t rank = PyTuple_Size(tuple);
    if (rank > MAX_AXES) PyErr_SetString(PyExc_ValueError, "too many axes");
    for (Py_ssize_t axis = 0; axis < rank && axis < MAX_AXES; axis++)
        values[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, axis));
    Py_DECREF(tuple);
    return PyErr_Occurred() ? -1 : (int)rank;
}

/* Python meets the same error again, and explains it. */
static Outcome decline_on_error(void) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return FAILED;
    PyErr_Clear();
    return DECLINED;
}

/* NumPy: the leading fields of its structs, which its ABI fixes from version 2. */

typedef struct {
    PyObject_HEAD
    PyTypeObject *scalar_type;
    char kind, code, byte_order, unused;
    int number;
    uint64_t flags;
    Py_ssize_t itemsize;
} NumpyDtype;

typedef struct {
    PyObject_HEAD
    char *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base;
    NumpyDtype *dtype;
    int flags;
} NumpyArray;

enum { NUMPY_WRITABLE = 0x400 };

static struct {
    PyTypeObject *array, *scalar;
    PyObject *asarray;
} numpy;

static void read_numpy_dtype(const NumpyDtype *dtype, View *view) {
    /* Not the dtype's own address: each unpickled array has a dtype object of its own. */
    view->dtype = (uintptr_t)dtype->scalar_type | (dtype->byte_order == '>');
    view->itemsize = dtype->itemsize;
}

static Outcome read_numpy(PyObject *object, const Settings *settings, View *view) {
    const NumpyArray *array = (const NumpyArray *)object;
    if (array->rank > MAX_AXES) return DECLINED;
    view->pointer = array->data;
    view->device = HOST;
    view->rank = array->rank;
    read_numpy_dtype(array->dtype, view);
    for (int axis = 0; axis < array->rank; axis++) {
        view->shape[axis] = array->shape[axis];
        view->strides[axis] = array->strides[axis];
    }
    return DONE;
}

static bool is_numpy_writable(PyObject *array) {
    return ((const NumpyArray *)array)->flags & NUMPY_WRITABLE;
}

static Outcome read_numpy_pointer(PyObject *array, char **pointer) {
    if (Py_TYPE(array) != numpy.array) return DECLINED;
    *pointer = ((const NumpyArray *)array)->data;
    return DONE;
}

const Reader numpy_library = {
    .read = read_numpy, .is_writable = is_numpy_writable, .read_pointer = read_numpy_pointer};

bool is_numpy_scalar(PyObject *value) {
    return numpy.scalar && PyObject_TypeCheck(value, numpy.scalar);
}

PyObject *convert_numpy_scalar(PyObject *scalar, const Reader *library) {
    if (library == &numpy_library) return PyObject_CallOneArg(numpy.asarray, scalar);
    return PyObject_CallMethodNoArgs(scalar, names.item);
}

/* PyTorch: version 1 of DLPack's tensor and of its table of exchange functions. */

typedef struct {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} PackedTensor;

typedef struct {
    uint32_t major, minor;
    void *older, *allocate, *export_owned, *import_owned;
    int (*describe)(void *tensor, PackedTensor *packed);
} Exchange;

enum { DLPACK_CPU = 1, DLPACK_CUDA = 2 };
enum { DLPACK_UNSIGNED = 1 };

static struct {
    PyTypeObject *tensor, *parameter;
    const Exchange *exchange; /* NULL if there is none of this form */
    PyObject *vetoes, *forward_globals, *is_grad_enabled, *get_default_dtype, *increment_version;
    PyObject *profiler_globals, *profiled_range;
} torch;

/* Which words of PyTorch's own objects hold what DLPack does not tell. */
static struct {
    int tensor, storage, storage_offset, keys, storage_bytes;
    unsigned long long lazy_signs;
} fields;

static Outcome read_torch_settings(Settings *settings) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(torch.vetoes); i++) {
        int vetoed = consume_truth(PyObject_CallNoArgs(PyTuple_GET_ITEM(torch.vetoes, i)));
        if (vetoed) return vetoed < 0 ? FAILED : DECLINED;
    }
    /* Dual tensors exist only inside a level of forward-mode differentiation. */
    PyObject *level = PyDict_GetItem(torch.forward_globals, names.current_level);
    if (!level || !PyLong_CheckExact(level) || PyLong_AsLong(level) >= 0) return DECLINED;
    int enabled = consume_truth(PyObject_CallNoArgs(torch.is_grad_enabled));
    PyObject *dtype = enabled < 0 ? NULL : PyObject_CallNoArgs(torch.get_default_dtype);
    if (!dtype) return FAILED;
    *settings = (Settings){.promotion = (uintptr_t)dtype, .records_gradients = enabled};
    Py_DECREF(dtype); /* a singleton */
    if (PyDict_GetItem(torch.profiler_globals, names.is_profiler_enabled) == Py_True)
        settings->profiler = torch.profiled_range;
    return DONE;
}

static char *first_element(const PackedTensor *packed) {
    return packed->data ? (char *)packed->data + packed->byte_offset : NULL;
}

static int64_t word_of(const void *object, int position) {
    int64_t word;
    memcpy(&word, (const char *)object + position * sizeof word, sizeof word);
    return word;
}

/* False for a lazy sign, and for elements that lack memory: storage can be shrunk or freed. */
static bool is_as_stored(PyObject *object, const View *view) {
    const void *tensor = (const void *)word_of(object, fields.tensor);
    if (word_of(tensor, fields.keys) & fields.lazy_signs) return false;
    if (is_empty(view->shape, view->rank)) return true;
    const void *storage = (const void *)word_of(tensor, fields.storage);
    int64_t start = word_of(tensor, fields.storage_offset) * view->itemsize;
    if (!storage || !view->pointer || (intptr_t)view->pointer == start) return false;
    int64_t end = start + view->itemsize;
    for (int axis = 0; axis < view->rank; axis++)
        end += (view->shape[axis] - 1) * view->strides[axis];
    return end <= word_of(storage, fields.storage_bytes);
}

static Outcome read_torch_dtype(PyObject *tensor, View *view) {
    PyObject *dtype = PyObject_GetAttr(tensor, names.dtype);
    if (!dtype) return decline_on_error();
    view->dtype = (uintptr_t)dtype;
    Py_DECREF(dtype); /* a singleton */
    return DONE;
}

static Outcome describe_by_exchange(PyObject *tensor, View *view) {
    PackedTensor packed;
    if (torch.exchange->describe(tensor, &packed) != 0) return decline_on_error();
    bool is_supported = packed.device_type == DLPACK_CPU || packed.device_type == DLPACK_CUDA;
    if (!is_supported || packed.rank > MAX_AXES) return DECLINED;
    if (packed.rank && !packed.strides) return DECLINED;
    view->pointer = first_element(&packed);
    view->dtype = packed.code | packed.bits << 8 | (uint64_t)packed.lanes << 16;
    view->itemsize = packed.bits / 8;
    view->device = packed.device_type == DLPACK_CPU ? HOST : packed.device_index;
    view->rank = packed.rank;
    for (int axis = 0; axis < packed.rank; axis++) {
        view->shape[axis] = packed.shape[axis];
        view->strides[axis] = packed.strides[axis] * view->itemsize;
    }
    /* Integers narrower than a byte, such as torch.uint4, are described as bytes. */
    bool is_ambiguous = packed.bits == 8 && packed.code <= DLPACK_UNSIGNED;
    return is_ambiguous ? read_torch_dtype(tensor, view) : DONE;
}

static Outcome ask_pointer(PyObject *tensor, char **pointer) {
    int64_t address;
    if (consume_integer(PyObject_CallMethodNoArgs(tensor, names.data_ptr), &address) < 0)
        return decline_on_error();
    *pointer = (char *)(uintptr_t)address;
    return DONE;
}

static Outcome ask_device(PyObject *tensor, int *device) {
    int64_t index = HOST;
    int found = consume_truth(PyObject_GetAttr(tensor, names.is_cpu));
    if (!found && (found = consume_truth(PyObject_GetAttr(tensor, names.is_cuda))) > 0 &&
        consume_integer(PyObject_CallMethodNoArgs(tensor, names.get_device), &index) < 0)
        found = -1;
    *device = (int)index;
    return found < 0 ? decline_on_error() : found ? DONE : DECLINED;
}

/* For a PyTorch without the table of exchange functions. A tensor that is not dense raises. */
static Outcome describe_by_attributes(PyObject *tensor, View *view) {
    view->rank = consume_axes(PyObject_GetAttr(tensor, names.shape), view->shape);
    if (view->rank < 0 ||
        consume_axes(PyObject_CallMethodNoArgs(tensor, names.stride), view->strides) < 0 ||
        consume_integer(PyObject_GetAttr(tensor, names.itemsize), &view->itemsize) < 0)
        return decline_on_error();
    for (int axis = 0; axis < view->rank; axis++) view->strides[axis] *= view->itemsize;
    Outcome outcome = ask_device(tensor, &view->device);
    if (outcome == DONE) outcome = read_torch_dtype(tensor, view);
    return outcome == DONE ? ask_pointer(tensor, &view->pointer) : outcome;
}

static Outcome describe_tensor(PyObject *tensor, View *view) {
    return torch.exchange ? describe_by_exchange(tensor, view)
                          : describe_by_attributes(tensor, view);
}

static Outcome read_torch(PyObject *tensor, const Settings *settings, View *view) {
    if (settings->records_gradients) {
        int requires_grad = consume_truth(PyObject_GetAttr(tensor, names.requires_grad));
        if (requires_grad < 0) return decline_on_error();
        view->needs_gradient = requires_grad;
    }
    Outcome outcome = describe_tensor(tensor, view);
    return outcome == DONE && !is_as_stored(tensor, view) ? DECLINED : outcome;
}

static Outcome read_torch_pointer(PyObject *tensor, char **pointer) {
    if (Py_TYPE(tensor) != torch.tensor) return DECLINED;
    if (torch.exchange) {
        PackedTensor packed;
        if (torch.exchange->describe(tensor, &packed) != 0) return decline_on_error();
        *pointer = first_element(&packed);
    } else {
        Outcome outcome = ask_pointer(tensor, pointer);
        if (outcome != DONE) return outcome;
    }
    if (*pointer) return DONE;
    View view;
    Outcome outcome = describe_tensor(tensor, &view);
    return outcome == DONE && !is_empty(view.shape, view.rank) ? DECLINED : outcome;
}

static int mark_torch_written(PyObject *tensors) {
    return consume_truth(PyObject_CallOneArg(torch.increment_version, tensors)) < 0 ? -1 : 0;
}

static const Reader torch_library = {.read_settings = read_torch_settings,
                                      .read = read_torch,
                                      .read_pointer = read_torch_pointer,
                                      .mark_written = mark_torch_written};

/* CuPy: through its attributes, since it has no C interface. Its dtypes are NumPy's. */

static PyTypeObject *cupy_array;

static Outcome read_cupy_memory(PyObject *array, char **pointer, int *device) {
    PyObject *memory = PyObject_GetAttr(array, names.data);
    if (!memory) return decline_on_error();
    int64_t address, index;
    bool failed =
        consume_integer(PyObject_GetAttr(memory, names.ptr), &address) < 0 ||
        (device && consume_integer(PyObject_GetAttr(memory, names.device_id), &index) < 0);
    Py_DECREF(memory);
    if (failed) return decline_on_error();
    *pointer = (char *)(uintptr_t)address;
    if (device) *device = (int)index;
    return DONE;
}

static Outcome read_cupy(PyObject *array, const Settings *settings, View *view) {
    view->rank = consume_axes(PyObject_GetAttr(array, names.shape), view->shape);
    if (view->rank < 0 || consume_axes(PyObject_GetAttr(array, names.strides), view->strides) < 0)
        return decline_on_error();
    PyObject *dtype = PyObject_GetAttr(array, names.dtype);
    if (!dtype) return decline_on_error();
    read_numpy_dtype((const NumpyDtype *)dtype, view);
    Py_DECREF(dtype);
    return read_cupy_memory(array, &view->pointer, &view->device);
}

static Outcome read_cupy_pointer(PyObject *array, char **pointer) {
    return read_cupy_memory(array, pointer, NULL);
}

static const Reader cupy_library = {.read = read_cupy, .read_pointer = read_cupy_pointer};

/* Registration */

const Reader *library_of(PyTypeObject *type) {
    if (type == numpy.array) return &numpy_library;
    if (type == torch.tensor || type == torch.parameter) return &torch_library;
    return type == cupy_array ? &cupy_library : NULL;
}

static int intern_names(void) {
    struct {
        PyObject **name;
        const char *text;
    } all[] = {
        {&names.item, "item"},           {&names.requires_grad, "requires_grad"},
        {&names.data, "data"},           {&names.ptr, "ptr"},
        {&names.device_id, "device_id"}, {&names.shape, "shape"},
        {&names.strides, "strides"},     {&names.dtype, "dtype"},
        {&names.data_ptr, "data_ptr"},   {&names.stride, "stride"},
        {&names.itemsize, "itemsize"},   {&names.is_cpu, "is_cpu"},
        {&names.is_cuda, "is_cuda"},     {&names.get_device, "get_device"},
        {&names.current_level, "_current_level"},
        {&names.is_profiler_enabled, "_is_profiler_enabled"},
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (!*all[i].name && !(*all[i].name = PyUnicode_InternFromString(all[i].text))) return -1;
    return 0;
}

static bool teach_torch(PyObject *args) {
    PyObject *name, *capsule;
    PyTypeObject *tensor, *parameter;
    if (!PyArg_ParseTuple(args, "OO!O!OO!O!O!OOOO(iiiiiK)", &name, &PyType_Type, &tensor,
                          &PyType_Type, &parameter, &capsule, &PyTuple_Type, &torch.vetoes,
                          &PyDict_Type, &torch.forward_globals, &PyDict_Type,
                          &torch.profiler_globals, &torch.profiled_range,
                          &torch.is_grad_enabled, &torch.get_default_dtype,
                          &torch.increment_version, &fields.tensor, &fields.storage,
                          &fields.storage_offset, &fields.keys, &fields.storage_bytes,
                          &fields.lazy_signs))
        return false;
    const char *label = "dlpack_exchange_api";
    const Exchange *table =
        PyCapsule_IsValid(capsule, label) ? PyCapsule_GetPointer(capsule, label) : NULL;
    torch.exchange = table && table->major == 1 && table->describe ? table : NULL;
    torch.tensor = tensor;
    torch.parameter = parameter;
    return true;
}

PyObject *teach_library(PyObject *module, PyObject *args) {
    PyObject *first = intern_names() < 0 ? NULL : PyTuple_GetItem(args, 0);
    const char *name = first ? PyUnicode_AsUTF8(first) : NULL;
    if (!name) return NULL;
    bool is_taught = false;
    if (!strcmp(name, "numpy"))
        is_taught = PyArg_ParseTuple(args, "OO!O!O", &first, &PyType_Type, &numpy.array,
                                     &PyType_Type, &numpy.scalar, &numpy.asarray);
    else if (!strcmp(name, "torch"))
        is_taught = teach_torch(args);
    else if (!strcmp(name, "cupy"))
        is_taught = PyArg_ParseTuple(args, "OO!", &first, &PyType_Type, &cupy_array);
    else
        PyErr_Format(PyExc_ValueError, "no reader for the arrays of %s", name);
    if (!is_taught) return NULL;
    Py_INCREF(args); /* its items are borrowed for the life of the process */
    Py_RETURN_NONE;
}
