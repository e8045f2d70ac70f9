/* Plans for NVIDIA GPUs. Python opens the driver and loads the code; C only launches. */
#ifndef LANEWISE_CUDA_H
#define LANEWISE_CUDA_H

#include "../plan.h"

/* A GPU, its primary context, and the driver's functions. Each of those returns 0 on success. */
typedef struct {
    int device;
    void *context;
    int (*get_device)(int *device);
    int (*synchronise)(void);
    int (*get_current)(void **context);
    int (*push_current)(void *context);
    int (*pop_current)(void **context);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **extra);
} Driver;

/* A batched kernel's argument is `start_count` 4-byte first blocks, unused ones all ones, and then
   room for the words of `capacity` entries. Both are 0 for a kernel that is not batched. */
typedef struct {
    Py_ssize_t capacity, start_count;
} Batching;

/* A kernel takes one argument, made of 8-byte words. A call's values are its pointers, then its
   uniforms, then its scratch address; word i, below source_count, has value sources[i] added. */
typedef struct {
    void *function;
    unsigned blocks, threads, shared_bytes;
    Py_ssize_t word_count, source_count;
    const uint64_t *words;
    const uint32_t *sources;
    Batching batching;
} GpuLaunch;

#define MOST_BLOCKS 0x7fffffffu

typedef struct {
    Plan base;
    Driver driver;
    PyObject *make_error; /* from a driver's status to an exception */
    PyObject *launch_tuple; /* owns the launches' words and sources */
    Prologue prologue;
    Py_ssize_t uniform_count;
    Py_ssize_t launch_count;
    GpuLaunch *launches; /* owned; they run in order */
} GpuPlan;

int gpu_run(Plan *plan, const Feed *call);
int gpu_run_many(Plan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed);

#endif
