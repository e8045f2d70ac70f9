/* The part of XLA's foreign function interface that the handler uses, so that building needs no
   JAX. A test compares each field and constant with the header that jaxlib ships. */
#ifndef LANEWISE_XLA_FFI_H
#define LANEWISE_XLA_FFI_H

#include <stddef.h>
#include <stdint.h>

/* XLA refuses to register a handler whose version it does not support. These declarations hold
   for a range of minor versions. */
enum { XLA_MAJOR_VERSION = 0, XLA_OLDEST_MINOR_VERSION = 1, XLA_NEWEST_MINOR_VERSION = 3 };

enum {
    XLA_METADATA_EXTENSION = 1,
    XLA_EXECUTE_STAGE = 3,
    XLA_STRING_ATTRIBUTE = 4,
    XLA_FAILED_PRECONDITION = 9,
};

typedef struct XlaError XlaError;

typedef struct {
    size_t struct_size;
    void *extension_start;
    int major_version, minor_version;
} XlaVersion;

typedef struct {
    size_t struct_size;
    XlaVersion api_version;
    uint32_t traits;
} XlaMetadata;

typedef struct {
    size_t struct_size;
    int type;
    void *next;
} XlaExtension;

typedef struct {
    XlaExtension extension_base;
    XlaMetadata *metadata;
} XlaMetadataExtension;

typedef struct {
    size_t struct_size;
    void *extension_start;
    int dtype;
    void *data;
    int64_t rank;
    int64_t *dims;
} XlaBuffer;

/* A call's arguments, or its results. */
typedef struct {
    size_t struct_size;
    void *extension_start;
    int64_t size;
    int *types;
    XlaBuffer **buffers;
} XlaBuffers;

typedef struct {
    const char *ptr;
    size_t len;
} XlaString;

typedef struct {
    size_t struct_size;
    void *extension_start;
    int64_t size;
    int *types;
    XlaString **names;
    void **attrs;
} XlaAttributes;

typedef struct {
    size_t struct_size;
    void *extension_start;
    const char *message;
    int errc;
} XlaErrorRequest;

typedef struct {
    size_t struct_size;
    void *extension_start;
    void *ctx;
    void *stream;
} XlaStreamRequest;

typedef struct {
    size_t struct_size;
    void *extension_start;
    void *ctx;
    int32_t device_ordinal;
} XlaDeviceRequest;

typedef struct {
    size_t struct_size;
    void *extension_start;
    XlaVersion api_version;
    const void *internal_api;
    XlaError *(*create_error)(XlaErrorRequest *);
    void *before_stream[3];
    XlaError *(*get_stream)(XlaStreamRequest *);
    void *before_device[12];
    XlaError *(*get_device)(XlaDeviceRequest *);
} XlaApi;

typedef struct {
    size_t struct_size;
    XlaExtension *extension_start;
    const XlaApi *api;
    void *ctx;
    int stage;
    XlaBuffers args, rets;
    XlaAttributes attrs;
} XlaFrame;

#endif
