/* A specimen Node addon for `hunt`. It has one bug of each kind, unless it is built with -DSOUND=1. It declares the
 * little of Node-API that it uses, so building it needs no headers. */
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

typedef void *callback(void *env, void *call);
typedef void finalizer(void *env, void *data, void *hint);
typedef struct {
    const char *name;
    void *key;
    callback *method, *getter, *setter;
    void *value;
    int attributes;
    void *data;
} property;

int napi_create_async_work(void *env, void *resource, void *name, void (*execute)(void *, void *),
                           void (*complete)(void *, int, void *), void *data, void **work);
int napi_create_double(void *env, double number, void **result);
int napi_create_promise(void *env, void **deferred, void **promise);
int napi_create_reference(void *env, void *value, unsigned count, void **result);
int napi_create_string_utf8(void *env, const char *text, size_t size, void **result);
int napi_define_class(void *env, const char *name, size_t size, callback *constructor, void *data, size_t count,
                      const property *properties, void **result);
int napi_define_properties(void *env, void *object, size_t count, const property *properties);
int napi_delete_async_work(void *env, void *work);
void napi_fatal_error(const char *place, size_t place_size, const char *message, size_t message_size);
int napi_get_buffer_info(void *env, void *value, void **data, size_t *size);
int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **receiver, void **data);
int napi_get_named_property(void *env, void *object, const char *name, void **result);
int napi_get_new_target(void *env, void *call, void **result);
int napi_get_reference_value(void *env, void *reference, void **result);
int napi_get_value_double(void *env, void *value, double *result);
int napi_get_value_string_utf8(void *env, void *value, char *text, size_t size, size_t *length);
int napi_is_buffer(void *env, void *value, bool *result);
int napi_new_instance(void *env, void *constructor, size_t count, void **arguments, void **result);
int napi_queue_async_work(void *env, void *work);
int napi_resolve_deferred(void *env, void *deferred, void *value);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_throw_type_error(void *env, const char *code, const char *message);
int napi_unwrap(void *env, void *object, void **result);
int napi_wrap(void *env, void *object, void *data, finalizer *finalize, void *hint, void **reference);

#define AUTOMATIC ((size_t)-1)
#define UNUSED __attribute__((unused))

typedef struct {
    double *level; /* This is NULL after close. */
    int users;
} Tank;

typedef struct {
    void *work, *deferred;
    double amount;
} Job;

static void *gauge_class;
static double *volatile nowhere;

static void *refuse(void *env, const char *message) {
    napi_throw_type_error(env, NULL, message);
    return NULL;
}

static void *number(void *env, double value) {
    void *result;
    napi_create_double(env, value, &result);
    return result;
}

static void *argument(void *env, void *call) {
    size_t count = 1;
    void *first;
    napi_get_cb_info(env, call, &count, &first, NULL, NULL);
    return first;
}

static void *receiver(void *env, void *call) {
    void *object;
    napi_get_cb_info(env, call, NULL, NULL, &object, NULL);
    return object;
}

static Tank *tank_of(void *env, void *call) {
    void *tank = NULL;
    napi_unwrap(env, receiver(env, call), &tank);
    return tank;
}

static void release(UNUSED void *env, void *data, UNUSED void *hint) {
    Tank *tank = data;
    if (--tank->users) return;
    free(tank->level);
    free(tank);
}

static void *tank_new(void *env, void *call) {
    void *target;
    napi_get_new_target(env, call, &target);
    if (!target) return refuse(env, "use new");
    Tank *tank = malloc(sizeof *tank);
    double *level = tank ? calloc(1, sizeof *level) : NULL;
    if (!level) {
        free(tank);
        return refuse(env, "no memory");
    }
    *tank = (Tank){level, 1};
    napi_wrap(env, receiver(env, call), tank, release, NULL, NULL);
    return NULL;
}

static void *tank_close(void *env, void *call) {
    Tank *tank = tank_of(env, call);
    free(tank->level);
    tank->level = NULL;
    return NULL;
}

/* Bug: it does not check that the tank is open. */
static void *tank_level(void *env, void *call) {
    Tank *tank = tank_of(env, call);
    if (SOUND && !tank->level) return refuse(env, "the tank is closed");
    return number(env, *tank->level);
}

/* Bug: the gauge does not keep its tank alive. */
static void *tank_gauge(void *env, void *call) {
    Tank *tank = tank_of(env, call);
    void *constructor, *gauge;
    napi_get_reference_value(env, gauge_class, &constructor);
    napi_new_instance(env, constructor, 0, NULL, &gauge);
    tank->users += SOUND;
    napi_wrap(env, gauge, tank, SOUND ? release : NULL, NULL, NULL);
    return gauge;
}

static void *gauge_new(UNUSED void *env, UNUSED void *call) { return NULL; }

static void *gauge_read(void *env, void *call) {
    Tank *tank = tank_of(env, call);
    return tank ? number(env, tank->users) : refuse(env, "the gauge has no tank");
}

/* Bug: it stops the process if it is not given a string. */
static void *label(void *env, void *call) {
    size_t length;
    if (!napi_get_value_string_utf8(env, argument(env, call), NULL, 0, &length)) return number(env, (double)length);
    if (!SOUND) napi_fatal_error("label::text", AUTOMATIC, "not a string", AUTOMATIC);
    return refuse(env, "a string was expected");
}

/* Bug: it reads one byte too many of a long buffer, which only guard notices. */
static void *checksum(void *env, void *call) {
    bool is_buffer;
    void *data;
    size_t size;
    napi_is_buffer(env, argument(env, call), &is_buffer);
    if (!is_buffer) return refuse(env, "a buffer was expected");
    napi_get_buffer_info(env, argument(env, call), &data, &size);
    return number(env, size ? ((unsigned char *)data)[size - (SOUND || size != 128)] : 0);
}

/* Bug: one value of one option crashes, and only the declarations name either. */
static void *configure(void *env, void *call) {
    void *value;
    char mode[16] = "";
    if (napi_get_named_property(env, argument(env, call), "mode", &value)) return NULL;
    napi_get_value_string_utf8(env, value, mode, sizeof mode, NULL);
    return number(env, !SOUND && !strcmp(mode, "turbo") ? *nowhere : 0);
}

/* Bug: a negative amount crashes, in a thread of the pool. */
static void pump_in_a_thread(UNUSED void *env, void *data) {
    Job *job = data;
    if (!SOUND && job->amount < 0) job->amount = *nowhere;
}

static void finish_pumping(void *env, UNUSED int status, void *data) {
    Job *job = data;
    napi_resolve_deferred(env, job->deferred, number(env, job->amount));
    napi_delete_async_work(env, job->work);
    free(job);
}

static void *pump(void *env, void *call) {
    double amount;
    void *promise, *name;
    if (napi_get_value_double(env, argument(env, call), &amount)) return refuse(env, "a number was expected");
    Job *job = malloc(sizeof *job);
    if (!job) return refuse(env, "no memory");
    job->amount = amount;
    napi_create_promise(env, &job->deferred, &promise);
    napi_create_string_utf8(env, "pump", AUTOMATIC, &name);
    napi_create_async_work(env, NULL, name, pump_in_a_thread, finish_pumping, job, &job->work);
    napi_queue_async_work(env, job->work);
    return promise;
}

/* This is no bug, since the function is meant to be unsafe. */
static void *peek(void *env, UNUSED void *call) { return number(env, *nowhere); }

void *napi_register_module_v1(void *env, void *exports) {
    const property of_a_tank[] = {{.name = "close", .method = tank_close},
                                  {.name = "level", .method = tank_level},
                                  {.name = "gauge", .method = tank_gauge}};
    const property of_a_gauge[] = {{.name = "read", .method = gauge_read}};
    const property functions[] = {{.name = "label", .method = label},
                                  {.name = "checksum", .method = checksum},
                                  {.name = "configure", .method = configure},
                                  {.name = "pump", .method = pump},
                                  {.name = "peek", .method = peek}};
    void *class;
    napi_define_class(env, "Gauge", AUTOMATIC, gauge_new, NULL, 1, of_a_gauge, &class);
    napi_create_reference(env, class, 1, &gauge_class);
    napi_define_class(env, "Tank", AUTOMATIC, tank_new, NULL, 3, of_a_tank, &class);
    napi_set_named_property(env, exports, "Tank", class);
    napi_define_properties(env, exports, 5, functions);
    return exports;
}
