/* A specimen Node addon for `stress: gc`. Its asynchronous read does not keep the lease alive, unless this file is
 * built with -DSOUND=1. It declares the little of Node-API that it uses, so building it needs no headers. */
#include <stdlib.h>
#include <unistd.h>

#include "lease.h"

#ifndef SOUND
#define SOUND 0
#endif
#define UNUSED __attribute__((unused))

typedef void *callback(void *env, void *call);

int napi_create_async_work(void *env, void *resource, void *name, void (*execute)(void *, void *),
                           void (*complete)(void *, int, void *), void *data, void **work);
int napi_create_external(void *env, void *data, void (*finalize)(void *, void *, void *), void *hint, void **result);
int napi_create_function(void *env, const char *name, size_t size, callback *function, void *data, void **result);
int napi_create_int32(void *env, int number, void **result);
int napi_create_promise(void *env, void **deferred, void **promise);
int napi_create_reference(void *env, void *value, unsigned count, void **result);
int napi_create_string_utf8(void *env, const char *text, size_t size, void **result);
int napi_delete_async_work(void *env, void *work);
int napi_delete_reference(void *env, void *reference);
int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **receiver, void **data);
int napi_get_value_external(void *env, void *value, void **result);
int napi_queue_async_work(void *env, void *work);
int napi_resolve_deferred(void *env, void *deferred, void *value);
int napi_set_named_property(void *env, void *object, const char *name, void *value);

typedef struct {
    void *block, *reference, *deferred, *work;
    int value;
} reading;

static void finalize_lease(UNUSED void *env, void *block, UNUSED void *hint) { release_block(block); }

static void *new_lease(void *env, UNUSED void *call) {
    void *lease;
    napi_create_external(env, new_block(), finalize_lease, NULL, &lease);
    return lease;
}

/* This stands for a long computation, which uses the block throughout. */
static void read_slowly(UNUSED void *env, void *data) {
    reading *job = data;
    for (int round = 0; round < 100; round++) {
        usleep(10000);
        job->value = *(int *)job->block;
    }
}

static void finish_reading(void *env, UNUSED int status, void *data) {
    reading *job = data;
    void *value;
    napi_create_int32(env, job->value, &value);
    napi_resolve_deferred(env, job->deferred, value);
    if (job->reference) {
        napi_delete_reference(env, job->reference);
    }
    napi_delete_async_work(env, job->work);
    free(job);
}

static void *start_reading(void *env, void *call) {
    size_t count = 1;
    void *lease, *name, *promise;
    reading *job = calloc(1, sizeof *job);
    napi_get_cb_info(env, call, &count, &lease, NULL, NULL);
    napi_get_value_external(env, lease, &job->block);
    if (SOUND) {
        napi_create_reference(env, lease, 1, &job->reference);
    }
    napi_create_promise(env, &job->deferred, &promise);
    napi_create_string_utf8(env, "read", 4, &name);
    napi_create_async_work(env, NULL, name, read_slowly, finish_reading, job, &job->work);
    napi_queue_async_work(env, job->work);
    return promise;
}

static void export_function(void *env, void *exports, const char *name, callback *function) {
    void *value;
    napi_create_function(env, name, (size_t)-1, function, NULL, &value);
    napi_set_named_property(env, exports, name, value);
}

void *napi_register_module_v1(void *env, void *exports) {
    export_function(env, exports, "newLease", new_lease);
    export_function(env, exports, "read", start_reading);
    return exports;
}
