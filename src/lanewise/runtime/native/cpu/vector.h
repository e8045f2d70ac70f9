/* Marks code for the vector unit. On x86 only these functions use AVX2, so the module imports on
   an older processor and can say what is missing. */
#ifndef LANEWISE_VECTOR_H
#define LANEWISE_VECTOR_H

#if defined(__x86_64__)
#define VECTOR_CODE __attribute__((target("avx2")))
#else
#define VECTOR_CODE
#endif

/* A template: its callers pass constants, and each gets a copy that is specialised for them. */
#define TEMPLATE static inline __attribute__((always_inline)) VECTOR_CODE

#define CACHE_LINE 64

#endif
