/* One job uses the pool at a time; a caller that finds it taken works alone.

   Each thread has a share of the tasks, the same from call to call so that it finds its data in its
   own cache, and moves on to the others' shares when it runs out. The caller waits only for workers
   that have started, so one that is slow to wake, or has no free core, costs nothing. */
#include "pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../module.h"
#include "vector.h"

#define MAX_THREADS 1024
/* Less work than this does not repay waking a thread. */
#define SHARE_NANOSECONDS 20000.0
/* Other Python threads may run during a job that is longer than this. */
#define GIL_NANOSECONDS 20000.0
/* Long enough to bridge calls made back to back, short enough to leave the core to another pool. */
#define SPIN_NANOSECONDS 50000
/* A caller that waits for a worker wakes this often to look for Ctrl-C. */
#define NAP_NANOSECONDS 20000000
/* Generated code keeps its spilled vectors on the stack, and a formula can be huge. */
#define STACK_BYTES (8 << 20)

enum {
    SPINNING,
    ASLEEP,
    OFFERED, /* the caller may still take the offer back */
    WORKING,
    AWAITED, /* working, and the caller sleeps until it is done */
};

/* Seat 0 is the caller's. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_int state;
    _Alignas(CACHE_LINE) _Atomic int64_t next_task;
    int64_t end_task;
} Seat;

static struct {
    atomic_int thread_limit;
    atomic_bool taken;
    unsigned forks;
    /* The rest belongs to the caller that has taken the pool. */
    int worker_count;
    const Job *job;
    const Caller *caller;
    int seat_count;
    Seat seats[MAX_THREADS];
} pool;

/* Waiting */

static void sleep_while(atomic_int *word, int value, const struct timespec *limit) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, limit, NULL, 0);
}

static void wake(atomic_int *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static void spin_while(atomic_int *word, int value) {
    int64_t end = monotonic_nanoseconds() + SPIN_NANOSECONDS;
    while (atomic_load(word) == value && monotonic_nanoseconds() < end) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        __asm__ volatile("yield");
#endif
    }
}

static bool change(atomic_int *word, int from, int to) {
    return atomic_compare_exchange_strong(word, &from, to);
}

/* Working */

static void take_tasks(const Job *job, const Caller *caller, int own_seat, int seat_count,
                       char *workspace, Watch *watch) {
    for (int i = 0; i < seat_count; i++) {
        Seat *seat = &pool.seats[(own_seat + i) % seat_count];
        int64_t task;
        while (!caller_interrupted(caller) &&
               (task = atomic_fetch_add(&seat->next_task, 1)) < seat->end_task)
            job->run_task(job, task, workspace, watch);
    }
}

static int32_t worker_poll(Watch *watch) {
    bool interrupted = caller_interrupted(pool.caller);
    watch->budget = interrupted ? 0 : WATCH_BUDGET;
    return interrupted;
}

typedef struct {
    char *start;
    size_t bytes;
} Workspace;

/* A worker that gets no memory leaves its share to the others. */
static void help(int seat, Workspace *workspace) {
    if (workspace->bytes < pool.job->workspace_bytes) {
        free(workspace->start);
        workspace->start = aligned_alloc(CACHE_LINE, pool.job->workspace_bytes);
        workspace->bytes = workspace->start ? pool.job->workspace_bytes : 0;
    }
    Watch watch = {WATCH_BUDGET, worker_poll};
    if (workspace->start)
        take_tasks(pool.job, pool.caller, seat, pool.seat_count, workspace->start, &watch);
}

static void *work(void *argument) {
    Seat *seat = argument;
    Workspace workspace = {NULL, 0};
    write_float_mode(DEFAULT_FLOAT_MODE);
    pthread_setname_np(pthread_self(), "lanewise");
    for (;;) {
        spin_while(&seat->state, SPINNING);
        change(&seat->state, SPINNING, ASLEEP);
        while (atomic_load(&seat->state) == ASLEEP) sleep_while(&seat->state, ASLEEP, NULL);
        if (!change(&seat->state, OFFERED, WORKING)) continue;
        help((int)(seat - pool.seats), &workspace);
        if (atomic_exchange(&seat->state, SPINNING) == AWAITED) wake(&seat->state);
    }
    return NULL;
}

/* Workers take no signals, other than the faults that they cause themselves. */
static bool start_worker(Seat *seat) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, work, seat) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* Calling */

/* Returns the number of seats, which is less than `wanted` if the system refuses a thread. */
static int offer(const Job *job, const Caller *caller, int wanted) {
    while (pool.worker_count + 1 < wanted && start_worker(&pool.seats[pool.worker_count + 1]))
        pool.worker_count++;
    int count = wanted < pool.worker_count + 1 ? wanted : pool.worker_count + 1;
    pool.job = job;
    pool.caller = caller;
    pool.seat_count = count;
    for (int i = 0; i < count; i++) {
        atomic_store_explicit(&pool.seats[i].next_task, job->task_count * i / count,
                              memory_order_relaxed);
        pool.seats[i].end_task = job->task_count * (i + 1) / count;
    }
    for (int i = 1; i < count; i++)
        if (atomic_exchange(&pool.seats[i].state, OFFERED) == ASLEEP) wake(&pool.seats[i].state);
    return count;
}

static void await(Seat *seat, Caller *caller) {
    static const struct timespec nap = {0, NAP_NANOSECONDS};
    if (change(&seat->state, OFFERED, SPINNING)) return;
    spin_while(&seat->state, WORKING);
    change(&seat->state, WORKING, AWAITED);
    while (atomic_load(&seat->state) == AWAITED) {
        sleep_while(&seat->state, AWAITED, &nap);
        caller_poll(&caller->watch);
    }
}

/* Set on a thread of another scheduler, which keeps the other cores busy itself. */
static _Thread_local bool works_alone;

static int threads_for(const Job *job) {
    double count = job->nanoseconds / SHARE_NANOSECONDS;
    int limit = atomic_load_explicit(&pool.thread_limit, memory_order_relaxed);
    if (count > limit) count = limit;
    if (count > job->task_count) count = job->task_count;
    return count > MAX_THREADS ? MAX_THREADS : (int)count;
}

bool run_job(const Job *job, char *workspace, Caller *caller) {
    if (job->nanoseconds > GIL_NANOSECONDS) caller_release_gil(caller);
    int wanted = threads_for(job);
    if (wanted < 2 || works_alone || atomic_exchange(&pool.taken, true)) {
        for (int64_t task = 0; task < job->task_count && !caller_interrupted(caller); task++)
            job->run_task(job, task, workspace, &caller->watch);
        return true;
    }
    unsigned forks = pool.forks;
    int count = offer(job, caller, wanted);
    take_tasks(job, caller, 0, count, workspace, &caller->watch);
    for (int i = 1; i < count; i++) await(&pool.seats[i], caller);
    atomic_store(&pool.taken, false);
    return forks == pool.forks;
}

/* A child has none of its parent's threads, and starts its own when it needs them. */
static void forget_workers(void) {
    for (int i = 0; i <= pool.worker_count + 1 && i < MAX_THREADS; i++) {
        atomic_store(&pool.seats[i].state, SPINNING);
        pool.seats[i].end_task = 0;
    }
    pool.worker_count = 0;
    pool.forks++;
    atomic_store(&pool.taken, false);
}

/* Python */

static PyObject *get_thread_limit(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(atomic_load(&pool.thread_limit));
}

static PyObject *set_thread_limit(PyObject *module, PyObject *args) {
    int limit;
    if (!PyArg_ParseTuple(args, "i:set_thread_limit", &limit)) return NULL;
    atomic_store(&pool.thread_limit, limit);
    Py_RETURN_NONE;
}

static PyObject *work_alone(PyObject *module, PyObject *alone) {
    bool previous = works_alone;
    works_alone = alone == Py_True;
    return PyBool_FromLong(previous);
}

static PyMethodDef functions[] = {
    {"work_alone", work_alone, METH_O,
     "Sets whether this thread's launches do without the pool. Returns the previous setting."},
    {"get_thread_limit", get_thread_limit, METH_NOARGS, "The limit, or 0 until one is set."},
    {"set_thread_limit", set_thread_limit, METH_VARARGS, "Limits the threads of one launch."},
    {NULL},
};

int add_pool(PyObject *module) {
    if (pthread_atfork(NULL, NULL, forget_workers) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    if (PyModule_AddIntConstant(module, "MAX_THREADS", MAX_THREADS) < 0) return -1;
    return PyModule_AddFunctions(module, functions);
}
