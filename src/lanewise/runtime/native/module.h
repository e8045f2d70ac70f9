/* Each part of the extension adds its own names to the module. All return 0, or -1 on an error. */
#ifndef LANEWISE_MODULE_H
#define LANEWISE_MODULE_H

#include "plan.h"

int add_plan(PyObject *module);
int add_float_mode(PyObject *module);
int add_machine_code(PyObject *module);
int add_pool(PyObject *module);
int add_cpu_plan(PyObject *module);
int add_memo_plan(PyObject *module);
int add_sequence_plan(PyObject *module);
int add_fast_path(PyObject *module);
int add_cuda(PyObject *module);
int add_xla(PyObject *module);

#endif
