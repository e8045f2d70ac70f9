/* A stand-in for libcuda that runs kernels built for the host, one thread after another.

   A module's image is the decimal address of its kernel. Threads run as coroutines, each up to
   its next barrier or exchange. Every access that a kernel makes is checked first. */
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { WARP = 32 };
enum { MOST_THREADS = 1024, STACK_BYTES = 1 << 17, SHARED_BYTES = 227 << 10, MOST_RANGES = 4096 };
enum { INVALID_CONTEXT = 201, ILLEGAL_ADDRESS = 700, MISALIGNED = 716, LAUNCH_FAILED = 719 };
enum { INVALID_HANDLE = 400, FIRST_FOREIGN_CONTEXT = 300 };

/* What tests set. */
int driver_version = 13000, capability = 90, device_count = 2;
int init_status, load_status, launch_status;
unsigned only_last_blocks;       /* when not 0, earlier blocks are skipped */
uintptr_t ranges[MOST_RANGES][2]; /* the memory that kernels may touch; anything if there is none */
int range_count;

/* What tests read. */
int waits; /* three digits for each context that was waited for */
int launch_count, load_count, load_capture_mode;
void *launch_context, *launch_stream;

static __thread void *contexts[16];
static __thread int depth, capture_mode;

int cuDriverGetVersion(int *version) { return *version = driver_version, 0; }
int cuInit(unsigned flags) { return init_status; }
int cuDeviceGetCount(int *count) { return *count = device_count, 0; }
int cuDeviceGet(int *device, int index) { return *device = index, 0; }
int cuDevicePrimaryCtxRetain(uintptr_t *context, int device) { return *context = 100 + device, 0; }
int cuCtxGetCurrent(void **context) { return *context = contexts[depth], 0; }
int cuCtxGetDevice(int *device) { return *device = (uintptr_t)contexts[depth] % 100, 0; }
int cuCtxSynchronize(void) { return waits = waits * 1000 + (uintptr_t)contexts[depth], 0; }
int cuCtxPushCurrent_v2(void *context) { return contexts[++depth] = context, 0; }
int cuCtxPopCurrent_v2(void **context) { return *context = contexts[depth--], 0; }
int cuModuleGetFunction(void **function, void *module, char *name) { return *function = module, 0; }
int cuFuncSetAttribute(void *function, int attribute, int value) { return 0; }
int cuMemAlloc_v2(void **address, size_t size) { return !(*address = malloc(size)); }
int cuStreamCreate(void **stream, unsigned flags) { return *stream = &depth, 0; }
int cuStreamSynchronize(void *stream) { return 0; }
int cuStreamDestroy_v2(void *stream) { return 0; }

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, void *stream) {
    return memcpy(to, from, size), 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 97 ? SHARED_BYTES : attribute == 75 ? capability / 10 : capability % 10;
    return 0;
}

int cuGetErrorName(int status, const char **name) {
    *name = status == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
            : status == MISALIGNED    ? "CUDA_ERROR_MISALIGNED_ADDRESS"
                                      : NULL;
    return !*name;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    int previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return 0;
}

int cuModuleLoadDataEx(uintptr_t *module, const char *image, unsigned count, int *options,
                       void **values) {
    if (!contexts[depth]) return INVALID_CONTEXT;
    load_count++;
    load_capture_mode = capture_mode;
    *module = strtoull(image, NULL, 10);
    return load_status;
}

typedef void *(*Check)(void *address, int size, int align, int shared_bytes);
typedef void (*Kernel)(void *argument, int thread, int block, void *shared, void (*barrier)(void),
                       uint32_t (*exchange)(uint32_t word, int distance), Check check);
typedef enum { FINISHED, AT_BARRIER, AT_EXCHANGE } Stop;

static struct {
    Kernel kernel;
    void *argument;
    int block, thread, status, dynamic_bytes;
    Stop stop;
    jmp_buf scheduler, threads[MOST_THREADS];
    char has_stack[MOST_THREADS];
    uint32_t sent[WARP], received[WARP];
    _Alignas(16) char shared[SHARED_BYTES], elsewhere[64], stacks[MOST_THREADS][STACK_BYTES];
} run;

static int is_within(uintptr_t start, int size, uintptr_t low, uintptr_t high) {
    return low <= start && start + size <= high;
}

/* Returns the address, or a harmless one after a fault. `shared_bytes` is 0 for global memory,
   and -1 for the shared memory whose size the launch gave. */
static void *check(void *address, int size, int align, int shared_bytes) {
    uintptr_t start = (uintptr_t)address, shared = (uintptr_t)run.shared;
    int allowed = !range_count;
    int room = shared_bytes < 0 ? run.dynamic_bytes : shared_bytes;
    if (shared_bytes) allowed = is_within(start, size, shared, shared + room);
    for (int i = 0; i < range_count && !allowed && !shared_bytes; i++)
        allowed = is_within(start, size, ranges[i][0], ranges[i][1]);
    if (allowed && start % align == 0) return address;
    run.status = allowed ? MISALIGNED : ILLEGAL_ADDRESS;
    return run.elsewhere;
}

/* Unlike swapcontext, a jump makes no system call. */
static void pause_at(Stop stop) {
    run.stop = stop;
    if (!_setjmp(run.threads[run.thread])) _longjmp(run.scheduler, 1);
}

static void barrier(void) { pause_at(AT_BARRIER); }

static uint32_t exchange(uint32_t word, int distance) {
    run.sent[run.thread % WARP] = word;
    pause_at(AT_EXCHANGE);
    return run.received[run.thread % WARP ^ distance];
}

static void coroutine(void) {
    for (;; pause_at(FINISHED))
        run.kernel(run.argument, run.thread, run.block, run.shared, barrier, exchange, check);
}

/* Runs a thread up to its next stop. */
static Stop advance(int thread) {
    static ucontext_t context;
    run.thread = thread;
    if (_setjmp(run.scheduler)) return run.stop;
    if (run.has_stack[run.thread]) _longjmp(run.threads[run.thread], 1);
    run.has_stack[run.thread] = 1;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = run.stacks[run.thread], .ss_size = STACK_BYTES};
    makecontext(&context, coroutine, 0);
    return setcontext(&context);
}

/* Runs a warp up to its next barrier. All its threads must make the same stops, so one that has
   left the kernel can take part in nothing. */
static Stop advance_warp(int first, int flip) {
    for (;;) {
        Stop stop = advance(first + flip);
        for (int lane = 1; lane < WARP; lane++)
            if (advance(first + (lane ^ flip)) != stop) run.status = LAUNCH_FAILED;
        if (stop != AT_EXCHANGE || run.status) return stop;
        memcpy(run.received, run.sent, sizeof run.sent);
    }
}

/* Odd blocks take their threads backwards, so that a missing barrier shows in one order. */
static void run_block(int threads) {
    int is_odd = run.block % 2;
    memset(run.shared, 0xa5, run.dynamic_bytes ? run.dynamic_bytes : 48 << 10);
    for (int waiting = threads; waiting && !run.status;) {
        waiting = 0;
        for (int i = 0; i < threads; i += WARP)
            if (advance_warp(is_odd ? threads - WARP - i : i, is_odd * (WARP - 1)) != FINISHED)
                waiting += WARP;
        if (waiting && waiting < threads) run.status = LAUNCH_FAILED;
    }
    if (run.status) memset(run.has_stack, 0, sizeof run.has_stack);
}

int cuLaunchKernel(Kernel kernel, unsigned blocks, unsigned grid_y, unsigned grid_z,
                   unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **arguments, void **extra) {
    launch_count++;
    launch_context = contexts[depth];
    launch_stream = stream;
    if (!launch_context) return INVALID_CONTEXT;
    if ((uintptr_t)launch_context >= FIRST_FOREIGN_CONTEXT) return INVALID_HANDLE;
    if (launch_status) return launch_status;
    if (shared_bytes > SHARED_BYTES) return LAUNCH_FAILED;
    run.dynamic_bytes = shared_bytes;
    run.kernel = kernel;
    run.argument = arguments[0];
    run.status = 0;
    unsigned first = only_last_blocks && blocks > only_last_blocks ? blocks - only_last_blocks : 0;
    for (run.block = first; (unsigned)run.block < blocks && !run.status; run.block++)
        run_block(threads);
    return run.status;
}
