#include "caller.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Taking the GIL can mean waiting out another thread's 5 ms turn, so it is done seldom. */
#define SIGNAL_CHECK_NANOSECONDS 100000000

int64_t monotonic_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Python runs signal handlers in its main thread only. Any other thread that asked for the GIL
   during shutdown would be ended on the spot, with pool threads still using its stack. */
static bool is_main_thread(void) { return syscall(SYS_gettid) == getpid(); }

static void run_signal_handlers(Caller *caller) {
    restore_float_mode(caller->float_mode);
    PyEval_RestoreThread(caller->released);
    if (PyErr_CheckSignals() < 0) atomic_store(&caller->interrupted, true);
    caller->released = PyEval_SaveThread();
    caller->float_mode = enter_default_float_mode();
}

int32_t caller_poll(Watch *watch) {
    Caller *caller = (Caller *)watch;
    if (caller->came_with_gil && !caller_interrupted(caller)) {
        caller_release_gil(caller);
        int64_t now = monotonic_nanoseconds();
        if (now >= caller->next_signal_check) {
            if (caller->next_signal_check && is_main_thread()) run_signal_handlers(caller);
            caller->next_signal_check = now + SIGNAL_CHECK_NANOSECONDS;
        }
    }
    bool interrupted = caller_interrupted(caller);
    watch->budget = interrupted ? 0 : WATCH_BUDGET;
    return interrupted;
}
