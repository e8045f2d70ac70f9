/* The threads that help a caller with a long launch. */
#ifndef LANEWISE_POOL_H
#define LANEWISE_POOL_H

#include "../caller.h"

typedef struct Job Job;
struct Job {
    /* Tasks are independent, and each takes some microseconds. `workspace` is the thread's own. */
    void (*run_task)(const Job *job, int64_t task, char *workspace, Watch *watch);
    int64_t task_count;
    double nanoseconds; /* a low estimate for all the tasks on one thread */
    size_t workspace_bytes;
};

/* Runs the tasks, with as many threads as pay off, until all are done or the caller is
   interrupted. Returns false in a child that a signal handler forked in mid-job: the tasks that
   its parent's threads had in hand are lost. */
bool run_job(const Job *job, char *workspace, Caller *caller);

#endif
