/* The extension module `lanewise.runtime._native`. */
#include "module.h"

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "lanewise.runtime._native",
    .m_doc = "Replays launches that were planned in Python.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__native(void) {
    int (*const parts[])(PyObject *) = {
        add_plan,       add_float_mode, add_machine_code, add_pool, add_cpu_plan,
        add_memo_plan, add_fast_path,  add_cuda,         add_xla,  add_sequence_plan,
    };
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof parts / sizeof *parts; i++)
        if (parts[i](module) < 0) Py_CLEAR(module);
    return module;
}
