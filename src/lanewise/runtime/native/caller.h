/* The calling thread during a run: its float mode, its hold on the GIL, and Ctrl-C. */
#ifndef LANEWISE_CALLER_H
#define LANEWISE_CALLER_H

#include "plan.h"

#include <stdatomic.h>

#include "float_mode.h"

/* Iterations of a generated loop between polls: well under a millisecond for a usual body. */
#define WATCH_BUDGET 4096

typedef struct {
    Watch watch;             /* first, so that `poll` finds the rest */
    atomic_bool interrupted; /* a signal handler raised; pool threads read this */
    bool came_with_gil;
    PyThreadState *released; /* set while the GIL is given up */
    int64_t next_signal_check;
    FloatMode float_mode;
} Caller;

int64_t monotonic_nanoseconds(void);

/* Gives up the GIL, if it is still held, and now and then runs Python's signal handlers. */
int32_t caller_poll(Watch *watch);

static inline void caller_enter(Caller *caller, bool holds_gil) {
    caller->watch = (Watch){WATCH_BUDGET, caller_poll};
    atomic_init(&caller->interrupted, false);
    caller->came_with_gil = holds_gil;
    caller->released = NULL;
    caller->next_signal_check = 0;
    caller->float_mode = enter_default_float_mode();
}

static inline void caller_release_gil(Caller *caller) {
    if (caller->came_with_gil && !caller->released) caller->released = PyEval_SaveThread();
}

static inline bool caller_interrupted(const Caller *caller) {
    return atomic_load_explicit(&caller->interrupted, memory_order_relaxed);
}

/* Returns `result`, or RUN_FAILED with the signal handler's exception set. */
static inline int caller_leave(Caller *caller, int result) {
    restore_float_mode(caller->float_mode);
    if (caller->released) PyEval_RestoreThread(caller->released);
    return caller_interrupted(caller) ? RUN_FAILED : result;
}

#endif
