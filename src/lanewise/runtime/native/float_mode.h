/* The floating-point mode that kernels run in: round to nearest, subnormals kept, no traps. */
#ifndef LANEWISE_FLOAT_MODE_H
#define LANEWISE_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t FloatMode;

#if defined(__x86_64__)

#define DEFAULT_FLOAT_MODE 0x1F80u
#define FLOAT_STATUS_FLAGS 0x3Fu

static inline FloatMode read_float_mode(void) {
    uint32_t mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
    return mode;
}

static inline void write_float_mode(FloatMode mode) {
    uint32_t bits = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(bits) : "memory");
}

#elif defined(__aarch64__)

#define DEFAULT_FLOAT_MODE 0u
#define FLOAT_STATUS_FLAGS 0u

static inline FloatMode read_float_mode(void) {
    FloatMode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
    return mode;
}

static inline void write_float_mode(FloatMode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else
#error "lanewise needs an x86-64 or AArch64 processor"
#endif

/* Returns the mode to restore. Writing the register stalls, so it is done only on a difference. */
static inline FloatMode enter_default_float_mode(void) {
    FloatMode previous = read_float_mode();
    if ((previous & ~(FloatMode)FLOAT_STATUS_FLAGS) != DEFAULT_FLOAT_MODE)
        write_float_mode(DEFAULT_FLOAT_MODE);
    return previous;
}

static inline void restore_float_mode(FloatMode previous) {
    if (read_float_mode() != previous) write_float_mode(previous);
}

#endif
