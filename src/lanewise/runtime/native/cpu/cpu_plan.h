/* A plan for the CPU: a walk, and the generated code to run along it. */
#ifndef LANEWISE_CPU_PLAN_H
#define LANEWISE_CPU_PLAN_H

#include "reduction.h"
#include "rows.h"

typedef struct {
    Plan base;
    Walk walk;
    CpuReduction reduction; /* has no outputs in an elementwise plan */
    Rows rows;              /* has no stages if there is one loop */
    Loop loop;
    Prologue prologue;
    Py_ssize_t uniform_count;
} CpuPlan;

int run_cpu_plan(Plan *plan, const Feed *call);
int run_cpu_plans(Plan *const *plans, const Feed *calls, Py_ssize_t count, Py_ssize_t *failed);

#endif
