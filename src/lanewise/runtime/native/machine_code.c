/* What the processor can run, and executable memory that lasts as long as its Python object. */
#include "module.h"

#include <errno.h>
#include <sys/mman.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The compiler's tests of the AVX features also ask whether the system saves their registers. */
static const char *instruction_set(void) {
    unsigned a, b, c, d;
    bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
              __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
              __get_cpuid(1, &a, &b, &c, &d) && has_all(c, bit_F16C | bit_MOVBE | bit_POPCNT) &&
              __get_cpuid(0x80000001, &a, &b, &c, &d) && has_all(c, bit_LZCNT);
    bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
              __builtin_cpu_supports("avx512vl");
    return !v3 ? "x86-64" : v4 ? "x86-64-v4" : "x86-64-v3";
}
#else
static const char *instruction_set(void) { return "aarch64"; }
#endif

typedef struct {
    PyObject_HEAD
    char *start;
    size_t size;
} MachineCode;

static PyObject *refuse_mapping(void) {
    if (errno == ENOMEM) return PyErr_Format(PyExc_MemoryError, "no memory for a kernel's code");
    return PyErr_Format(PyExc_OSError, "this system does not allow generated code to run: %s",
                        strerror(errno));
}

/* The pages are never writable and executable at once. */
static PyObject *machine_code_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    const char *image;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#:MachineCode", &image, &size)) return NULL;
    MachineCode *self = (MachineCode *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->size = size ? size : 1;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *start = mmap(NULL, self->size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start != MAP_FAILED) {
        self->start = memcpy(start, image, size);
        __builtin___clear_cache(start, start + size);
        if (mprotect(start, self->size, PROT_READ | PROT_EXEC) == 0) return (PyObject *)self;
    }
    refuse_mapping();
    Py_DECREF(self);
    return NULL;
}

static void machine_code_dealloc(PyObject *object) {
    MachineCode *self = (MachineCode *)object;
    if (self->start) munmap(self->start, self->size);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *get_address(PyObject *self, void *unused) {
    return PyLong_FromVoidPtr(((MachineCode *)self)->start);
}

static PyGetSetDef properties[] = {{"address", get_address}, {NULL}};

static PyTypeObject MachineCodeType = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "lanewise.runtime._native.MachineCode",
    .tp_doc = "An executable copy of a position-independent image, at the start of a page.",
    .tp_basicsize = sizeof(MachineCode),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = machine_code_new,
    .tp_dealloc = machine_code_dealloc,
    .tp_getset = properties,
};

int add_machine_code(PyObject *module) {
    if (PyModule_AddStringConstant(module, "INSTRUCTION_SET", instruction_set()) < 0) return -1;
    return PyModule_AddType(module, &MachineCodeType);
}
