/* Runs the part of a kernel that depends on Python numbers alone. */
#ifndef LANEWISE_PROLOGUE_H
#define LANEWISE_PROLOGUE_H

#include "caller.h"

/* Fills `uniforms`, in the default float mode. Returns 0, a failed check's number, or RUN_FAILED
   after Ctrl-C. A null prologue does nothing. A long one lets go of the GIL while it runs. */
static inline int run_prologue(Prologue prologue, const Feed *call, uint64_t *uniforms) {
    if (!prologue) return 0;
    Caller caller;
    caller_enter(&caller, call->holds_gil);
    return caller_leave(&caller, prologue(call->numbers, uniforms, &caller.watch));
}

#endif
