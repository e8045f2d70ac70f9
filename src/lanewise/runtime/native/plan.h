/* A plan is a launch that Python has worked out, ready to be replayed on new pointers. */
#ifndef LANEWISE_PLAN_H
#define LANEWISE_PLAN_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* What changes from one call of a plan to the next. */
typedef struct {
    char *const *pointers;   /* each operand's first element: inputs, then outputs */
    const uint64_t *numbers; /* the Python numbers: bool and int as int64, float as float64 */
    void *stream;            /* the CUDA stream; unused on the CPU */
    void *scratch;           /* scratch_bytes on the plan's device, 16-byte aligned, not zeroed */
    bool holds_gil;          /* false when a foreign runtime calls: no Python API may be used */
} Feed;

/* A run returns 0, the number of a failed check (above 0; nothing was written), or RUN_FAILED.
   After RUN_FAILED a Python exception is set if the call holds the GIL. */
#define RUN_FAILED (-1)

typedef struct Plan Plan;
struct Plan {
    PyObject_HEAD
    int (*run)(Plan *plan, const Feed *call);
    /* Runs independent calls of plans for one device and stream, in as few launches as it can.
       All checks pass before anything is written; *failed is the entry whose check did not. */
    int (*run_many)(Plan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed);
    Py_ssize_t pointer_count;
    Py_ssize_t number_count;
    Py_ssize_t scratch_bytes;
    PyObject *owner; /* keeps the machine code alive */
};

/* The base of CpuPlan and GpuPlan. */
extern PyTypeObject PlanType;

/* As `run_many`, for plans that may be sequences: their first steps run together, then their
   second ones, and so on. The calls hold the GIL. */
int run_in_stages(Plan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed);

/* Generated loops count `budget` down once an iteration, and at zero or below call `poll`,
   which refills it. A non-zero answer makes the loop leave. */
typedef struct Watch Watch;
struct Watch {
    int64_t budget;
    int32_t (*poll)(Watch *watch);
};

/* Generated: does the arithmetic among Python numbers. Returns 0, or a failed check's number. */
typedef int32_t (*Prologue)(const uint64_t *numbers, uint64_t *uniforms, Watch *watch);

/* Generated: `count` adjacent elements, a positive multiple of the loop's width. A loop that has
   positions may be given fewer in a padded step, so that it knows which lanes are spare. */
typedef void (*Loop)(char *const *pointers, int64_t count, const uint64_t *uniforms, Watch *watch);

#endif
