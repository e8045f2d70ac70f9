/* A replay is Python's answer for one key: a plan, and how to feed it from the arguments. */
#ifndef LANEWISE_REPLAY_H
#define LANEWISE_REPLAY_H

#include "arguments.h"

/* Calls with more outputs or number slots go to Python. */
#define MAX_POINTERS (MAX_VALUES + MAX_OUTS)
#define MAX_SLOTS (2 * MAX_VALUES)

typedef struct {
    int64_t argument; /* its index, or -1 for a default */
    uint64_t word;    /* which of a number's slots, or a default's bits */
} Source;

typedef struct {
    PyObject_HEAD
    Plan *plan;
    Source *sources; /* the input arrays', then the number slots' */
    Source *parts;   /* if the plan runs on views: each one's array and byte offset in it */
    Py_ssize_t input_count, output_count, slot_count, part_count;
    PyObject *allocators; /* for each output a function that makes it, or None if it is given */
    PyObject *name;       /* the kernel's, for the profiler and for autograd */
    PyObject *job, *selection; /* Python's records of the call and of its variant */
    PyObject *guards;     /* tuples of (guard, kind of watch, place, key, expected) */
    /* Functions, or None. For an entry of a batch, the first takes a number of bytes. */
    PyObject *scratch_allocator, *stream_getter, *presenter;
    PyObject *detour; /* or, in place of all the above, the arguments of `make_detour` */
    int returns_tuple;
    uint64_t *key;
    unsigned key_length;
    PyObject *keyed; /* keeps alive the objects whose addresses are in the key */
} Replay;

/* The C base of Kernel. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *replays; /* a bounded dict from the hash of a key to its Replay */
    uint64_t static_positions;
    PyObject *static_names; /* a frozenset */
} Replayer;

extern PyTypeObject EmptyPlanType, ReplayType, ReplayerType;

int add_replay(PyObject *module);

/* What a guard expects of an item that must be absent. */
extern PyObject *missing_item;

/* A new reference to what a watch finds at its place, or NULL with no error set. */
PyObject *look_at(long kind, PyObject *place, PyObject *key);

/* Gives a new reference to the replay for a reading, which Python plans if it is not known. */
Outcome find_replay(Replayer *replayer, const Request *request, const Reading *reading,
                    Replay **replay);

/* Fills in the inputs' and given outputs' pointers, and the numbers. */
void feed_replay(const Replay *replay, const Request *request, const Reading *reading,
                 char **pointers, uint64_t *numbers);

/* Makes a new array with `allocator`; on DONE, *array is a new reference. */
Outcome allocate_array(PyObject *allocator, const Context *context, PyObject **array,
                       char **pointer);

/* The same for *array, which is what an allocator has returned. It is cleared unless DONE. */
Outcome find_memory(const Context *context, PyObject **array, char **pointer);

/* Replaces the reference to a new output by one to the value that the call returns. */
int present_array(const Replay *replay, PyObject **array);

/* Adds the variant of a replay that has run to the request's list, if it has one. */
int report_variant(const Replay *replay, const Request *request);

/* Begins a profiler's range with the kernel's name. *range is NULL if no profiler runs. */
Outcome begin_range(const Replay *replay, const Context *context, PyObject **range);

/* Ends and releases a range or NULL, keeping any exception of the run's. */
void end_range(PyObject *range);

int read_stream(const Replay *replay, void **stream);

/* Tells the library of a write to a tuple of arrays, keeping any exception of the run's. */
int mark_written(const Reader *library, PyObject *arrays);

Outcome replay_call(Replayer *replayer, const Request *request, PyObject **result);

/* Takes a job, the places of its captured arrays, its sizes, and what builds its result or None. */
PyObject *make_detour(PyObject *module, PyObject *args);

Outcome take_detour(Replayer *kernel, const Replay *replay, const Request *given,
                    PyObject **result);

/* `kernel.foreach`, given a request whose values and outs are still lists. */
Outcome replay_foreach(Replayer *replayer, const Request *lists, PyObject **result);

#endif
