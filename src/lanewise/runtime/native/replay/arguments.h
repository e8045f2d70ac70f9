/* Reads a call's arguments, and sums up in a key all that its plan depends on. */
#ifndef LANEWISE_ARGUMENTS_H
#define LANEWISE_ARGUMENTS_H

#include "arrays.h"

/* Calls beyond these limits go to Python. */
#define MAX_VALUES 64
#define MAX_OUTS 32
#define MAX_KEY_WORDS 1024

/* A call as the user wrote it. All references are borrowed. */
typedef struct {
    PyObject *values[MAX_VALUES];
    PyObject *keywords[MAX_VALUES]; /* NULL for a positional value */
    uint64_t static_mask;           /* the values that go to static parameters */
    int value_count;
    PyObject *outs[MAX_OUTS]; /* None for an output to allocate */
    int out_count;
    bool out_is_tuple;
    PyObject *reduction; /* its options, or NULL */
    bool batched;
    bool is_public; /* a call by the user, which autograd may have to record */
    bool is_detour; /* a staged call, which Python stages again if it cannot be planned */
    PyObject *ran; /* a list that is told which variants ran, or NULL */
} Request;

/* What all the arrays of a call, or of a foreach, must agree on. Starts zeroed. */
typedef struct {
    const Reader *library;
    Settings settings;
    int device;
    bool has_device;
    bool finds_periods;
    bool may_record, needs_gradient; /* whether autograd can be told of the call, and must be */
    PyObject *converted; /* owned: a list of what NumPy scalars were turned into, or NULL */
} Context;

typedef enum { CONSTANT, NUMBER, ARRAY } Role;

typedef struct {
    Role role;
    uint64_t slots[2];   /* a number's bits */
    char *pointer;       /* an array's first element */
    uintptr_t low, high; /* an array's extent */
    /* In a foreach: its bytes lie in stretches of `width`, a multiple of `period` from `low`. */
    uintptr_t width, period;
} Argument;

typedef struct {
    Argument arguments[MAX_VALUES + MAX_OUTS]; /* the values, then the outs */
    unsigned key_length;
    uint64_t key[MAX_KEY_WORDS];
} Reading;

/* Types, such as those of dtypes, whose instances are constants whatever the parameter. */
extern PyObject *constant_types;

static inline uintptr_t common_divisor(uintptr_t a, uintptr_t b) {
    return b ? common_divisor(b, a % b) : a;
}

Outcome read_request(const Request *request, Context *context, Reading *reading);

/* A new list of the objects that the key holds by address. */
PyObject *keyed_objects(const Request *request, const Reading *reading);

#endif
