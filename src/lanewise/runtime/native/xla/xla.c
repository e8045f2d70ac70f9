/* The handler through which XLA runs plans. It is called on XLA's threads, without the GIL.

   A custom call names its plan by a digest, in its one attribute. Its arguments are the arrays and
   then, if there are any, the uniforms in one buffer. Its results are the outputs and then, if the
   plan needs it, scratch memory. */
#include "../module.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../prologue.h"
#include "xla_ffi.h"

#define KEY_BYTES 32
#define BUCKET_COUNT 4096
#define STACK_POINTERS 64
#define CPU_DEVICE (-1)
/* GPU plans are made for buffers that are aligned to this, as XLA's are. */
#define GPU_ALIGNMENT 16

/* Never freed: compiled code may name it at any time, and may still be running. */
typedef struct Entry Entry;
struct Entry {
    const Entry *next;
    char key[KEY_BYTES];
    int device;
    Plan *plan;
    Py_ssize_t array_count, uniform_count, output_count;
    int64_t sizes[]; /* the number of elements in each argument, and then in each result */
};

/* Read without a lock. Entries are added under the GIL. */
static _Atomic(const Entry *) buckets[BUCKET_COUNT];

static _Atomic(const Entry *) *bucket_of(const char *key) {
    size_t hash = 0;
    for (int i = 0; i < 8; i++) hash = hash * 31 + (unsigned char)key[i];
    return &buckets[hash % BUCKET_COUNT];
}

static const Entry *find_entry(const char *key, int device) {
    const Entry *entry = atomic_load(bucket_of(key));
    while (entry && (entry->device != device || memcmp(entry->key, key, KEY_BYTES)))
        entry = entry->next;
    return entry;
}

static Py_ssize_t argument_count(const Entry *entry) {
    return entry->array_count + (entry->uniform_count > 0);
}

static Py_ssize_t result_count(const Entry *entry) {
    return entry->output_count + (entry->plan->scratch_bytes > 0);
}

static XlaError *refuse(const XlaFrame *frame, const char *message) {
    XlaErrorRequest request = {sizeof request, NULL, message, XLA_FAILED_PRECONDITION};
    return frame->api->create_error(&request);
}

static const char *key_of(const XlaFrame *frame) {
    if (frame->attrs.size != 1 || frame->attrs.types[0] != XLA_STRING_ATTRIBUTE) return NULL;
    const XlaString *key = frame->attrs.attrs[0];
    return key->len == KEY_BYTES ? key->ptr : NULL;
}

static bool are_as_planned(const XlaBuffers *list, Py_ssize_t count, const int64_t *sizes,
                           uintptr_t alignment) {
    if (list->size != count) return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        const XlaBuffer *buffer = list->buffers[i];
        int64_t size = 1;
        for (int64_t axis = 0; axis < buffer->rank; axis++) size *= buffer->dims[axis];
        if (size != sizes[i] || (uintptr_t)buffer->data % alignment) return false;
    }
    return true;
}

static int run_entry(const Entry *entry, const XlaFrame *frame, void *stream, char **pointers) {
    XlaBuffer *const *args = frame->args.buffers, *const *rets = frame->rets.buffers;
    char **next = pointers;
    for (Py_ssize_t i = 0; i < entry->array_count; i++) *next++ = args[i]->data;
    for (Py_ssize_t i = 0; i < entry->uniform_count; i++)
        *next++ = (char *)args[entry->array_count]->data + i * sizeof(uint64_t);
    for (Py_ssize_t i = 0; i < entry->output_count; i++) *next++ = rets[i]->data;
    void *scratch = entry->plan->scratch_bytes ? rets[entry->output_count]->data : NULL;
    Feed call = {.pointers = pointers, .stream = stream, .scratch = scratch, .holds_gil = false};
    return entry->plan->run(entry->plan, &call);
}

static XlaError *execute(const XlaFrame *frame, int device, void *stream) {
    const char *key = key_of(frame);
    const Entry *entry = key ? find_entry(key, device) : NULL;
    if (!entry)
        return refuse(frame, "lanewise: this process has not traced the kernel for this device; "
                             "an exported or serialised computation cannot carry one");
    uintptr_t alignment = device == CPU_DEVICE ? 1 : GPU_ALIGNMENT;
    Py_ssize_t arguments = argument_count(entry), count = entry->plan->pointer_count;
    if (!are_as_planned(&frame->args, arguments, entry->sizes, alignment) ||
        !are_as_planned(&frame->rets, result_count(entry), entry->sizes + arguments, alignment))
        return refuse(frame, "lanewise: a buffer's size or alignment is not the one planned for");
    char *few[STACK_POINTERS];
    char **pointers = count <= STACK_POINTERS ? few : malloc(count * sizeof *pointers);
    int failed = !pointers || run_entry(entry, frame, stream, pointers);
    if (pointers != few) free(pointers);
    return failed ? refuse(frame, "lanewise: the kernel could not be launched") : NULL;
}

/* XLA also calls a handler to ask for its version. Returns whether that was this call's purpose. */
static bool describe_handler(const XlaFrame *frame) {
    const XlaExtension *extension = frame->extension_start;
    if (!extension || extension->type != XLA_METADATA_EXTENSION) return false;
    XlaMetadata *metadata = ((const XlaMetadataExtension *)extension)->metadata;
    /* Each XLA refuses versions newer than its own, and in time drops old ones. */
    int minor = frame->api ? frame->api->api_version.minor_version : XLA_OLDEST_MINOR_VERSION;
    if (minor > XLA_NEWEST_MINOR_VERSION) minor = XLA_NEWEST_MINOR_VERSION;
    metadata->api_version = (XlaVersion){sizeof(XlaVersion), NULL, XLA_MAJOR_VERSION, minor};
    metadata->traits = 0;
    return true;
}

static XlaError *handle_cpu(XlaFrame *frame) {
    if (describe_handler(frame) || frame->stage != XLA_EXECUTE_STAGE) return NULL;
    return execute(frame, CPU_DEVICE, NULL);
}

static XlaError *handle_cuda(XlaFrame *frame) {
    if (describe_handler(frame) || frame->stage != XLA_EXECUTE_STAGE) return NULL;
    XlaDeviceRequest device = {sizeof device, NULL, frame->ctx, 0};
    XlaStreamRequest stream = {sizeof stream, NULL, frame->ctx, NULL};
    XlaError *error = frame->api->get_device(&device);
    if (!error) error = frame->api->get_stream(&stream);
    return error ? error : execute(frame, device.device_ordinal, stream.stream);
}

static PyObject *xla_handler(PyObject *module, PyObject *for_cuda) {
    return PyCapsule_New((void *)(for_cuda == Py_True ? handle_cuda : handle_cpu), NULL, NULL);
}

static PyObject *add_xla_plan(PyObject *module, PyObject *args) {
    Entry fields = {0};
    const char *key, *sizes;
    Py_ssize_t key_bytes, size_bytes;
    if (!PyArg_ParseTuple(args, "s#iO!nny#:add_xla_plan", &key, &key_bytes, &fields.device,
                          &PlanType, &fields.plan, &fields.array_count, &fields.uniform_count,
                          &sizes, &size_bytes))
        return NULL;
    fields.output_count = fields.plan->pointer_count - fields.array_count - fields.uniform_count;
    Py_ssize_t buffer_count = argument_count(&fields) + result_count(&fields);
    if (key_bytes != KEY_BYTES || fields.plan->number_count || fields.output_count < 1 ||
        size_bytes != buffer_count * (Py_ssize_t)sizeof(int64_t))
        return PyErr_Format(PyExc_ValueError, "the key, plan and sizes do not go together");
    if (find_entry(key, fields.device)) Py_RETURN_NONE;
    Entry *entry = malloc(sizeof(Entry) + size_bytes);
    if (!entry) return PyErr_NoMemory();
    *entry = fields;
    Py_INCREF(entry->plan);
    memcpy(entry->key, key, KEY_BYTES);
    memcpy(entry->sizes, sizes, size_bytes);
    entry->next = atomic_load(bucket_of(key));
    atomic_store(bucket_of(key), entry);
    Py_RETURN_NONE;
}

static PyObject *compute_uniforms(PyObject *module, PyObject *args) {
    unsigned long long address;
    const char *slots;
    Py_ssize_t slot_bytes, uniform_count;
    if (!PyArg_ParseTuple(args, "Ky#n:compute_uniforms", &address, &slots, &slot_bytes,
                          &uniform_count))
        return NULL;
    Py_ssize_t uniform_bytes = uniform_count * sizeof(uint64_t);
    uint64_t *words = PyMem_Calloc(1, uniform_bytes + slot_bytes);
    if (!words) return PyErr_NoMemory();
    Feed call = {.numbers = memcpy(words + uniform_count, slots, slot_bytes), .holds_gil = true};
    int check = run_prologue((Prologue)(uintptr_t)address, &call, words);
    PyObject *answer = check < 0 ? NULL : Py_BuildValue("iy#", check, words, uniform_bytes);
    PyMem_Free(words);
    return answer;
}

static PyMethodDef functions[] = {
    {"xla_handler", xla_handler, METH_O, "A capsule of the handler for CUDA, or for the CPU."},
    {"add_xla_plan", add_xla_plan, METH_VARARGS,
     "add_xla_plan(key, device, plan, array_count, uniform_count, sizes): lets XLA run a plan."},
    {"compute_uniforms", compute_uniforms, METH_VARARGS,
     "compute_uniforms(prologue, slots, count): a failed check's number or 0, and the uniforms."},
    {NULL},
};

int add_xla(PyObject *module) { return PyModule_AddFunctions(module, functions); }
