/* A specimen Python extension for `hunt`. It has one bug of each kind, unless it is built with -DSOUND=1. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <unistd.h>

enum { PLACES = 4 };

typedef struct {
    PyObject ob_base;
    long *items; /* This is NULL before __init__ and after close. */
} Shelf;

static PyTypeObject ShelfType;
static const char *prefix;

static int is_open(Shelf *self) {
    if (!self->items) PyErr_SetString(PyExc_ValueError, "the shelf is closed");
    return self->items != NULL;
}

static void prepare(void) { prefix = "shelf"; }

static int shelf_init(Shelf *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {NULL};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "", names)) return -1;
    prepare();
    if (!self->items) self->items = calloc(PLACES, sizeof(long));
    if (!self->items) PyErr_NoMemory();
    return self->items ? 0 : -1;
}

static void shelf_dealloc(Shelf *self) {
    free(self->items);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *shelf_close(Shelf *self, PyObject *Py_UNUSED(nothing)) {
    free(self->items);
    self->items = NULL;
    Py_RETURN_NONE;
}

/* Bug: a negative index writes just before the block, which only guard notices. */
static PyObject *shelf_put(Shelf *self, PyObject *arguments) {
    long index, value;
    if (!PyArg_ParseTuple(arguments, "ll", &index, &value) || !is_open(self)) return NULL;
    if (index >= PLACES || index < (SOUND ? 0 : -1)) return PyErr_Format(PyExc_IndexError, "no place %ld", index);
    self->items[index] = value;
    Py_RETURN_NONE;
}

/* Bug: it does not check for a closed shelf. */
static PyObject *shelf_first(Shelf *self, PyObject *Py_UNUSED(nothing)) {
    if (SOUND && !is_open(self)) return NULL;
    return PyLong_FromLong(self->items[0]);
}

/* Bug: None gets past the check of the type. */
static PyObject *shelf_merge(Shelf *self, PyObject *argument) {
    Shelf *other = argument == Py_None && !SOUND ? NULL : (Shelf *)argument;
    if (other && !PyObject_TypeCheck(argument, &ShelfType)) return PyErr_Format(PyExc_TypeError, "expected a Shelf");
    if (!is_open(self) || (other && !is_open(other))) return NULL;
    self->items[0] |= other->items[0];
    Py_RETURN_NONE;
}

/* Bug: the callback may close the shelf. */
static PyObject *shelf_visit(Shelf *self, PyObject *callback) {
    if (!is_open(self)) return NULL;
    for (int index = 0; index < PLACES; index++) {
        if (SOUND && !is_open(self)) return NULL;
        PyObject *result = PyObject_CallFunction(callback, "l", self->items[index]);
        if (!result) return NULL;
        Py_DECREF(result);
    }
    Py_RETURN_NONE;
}

/* Bug: it works only once a shelf has been made. */
static PyObject *label(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    if (SOUND) prepare();
    return PyLong_FromLong(prefix[0]);
}

/* Bug: with the right password, which only an example can show, it divides by the count. */
static PyObject *share(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *password;
    int count;
    if (!PyArg_ParseTuple(arguments, "si", &password, &count)) return NULL;
    if (strcmp(password, "open sesame, please") != 0 || (SOUND && count == 0))
        return PyErr_Format(PyExc_ValueError, "refused");
    if (count == 0) abort();
    return PyLong_FromLong(100 / count);
}

/* The rest are no bugs: a raw address, an allocation that is refused, and a call that is only slow. */
static PyObject *peek(PyObject *Py_UNUSED(module), PyObject *argument) {
    char *address = PyLong_AsVoidPtr(argument);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(*address);
}

static PyObject *reserve(PyObject *Py_UNUSED(module), PyObject *argument) {
    size_t size = PyLong_AsSize_t(argument);
    if (PyErr_Occurred()) return NULL;
    void *block = malloc(size + !size);
    if (!block) {
        fputs("shelf: out of memory\n", stderr);
        abort();
    }
    free(block);
    Py_RETURN_NONE;
}

static PyObject *settle(PyObject *Py_UNUSED(module), PyObject *argument) {
    if (argument == Py_None) pause();
    Py_RETURN_NONE;
}

static PyMethodDef SHELF_METHODS[] = {
    {"close", (PyCFunction)shelf_close, METH_NOARGS, NULL},
    {"put", (PyCFunction)shelf_put, METH_VARARGS, "put(index: int, value: int) -> None"},
    {"first", (PyCFunction)shelf_first, METH_NOARGS, NULL},
    {"merge", (PyCFunction)shelf_merge, METH_O, NULL},
    {"visit", (PyCFunction)shelf_visit, METH_O, "visit($self, callback, /)\n--\n\n"},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject ShelfType = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "shelf.Shelf",
    .tp_basicsize = sizeof(Shelf),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = (initproc)shelf_init,
    .tp_dealloc = (destructor)shelf_dealloc,
    .tp_methods = SHELF_METHODS,
};

static PyMethodDef FUNCTIONS[] = {
    {"label", label, METH_NOARGS, "label()"},
    {"share", share, METH_VARARGS, "share(password: str, count: int) -> int"},
    {"peek", peek, METH_O, "peek(address: int) -> int"},
    {"reserve", reserve, METH_O, "reserve(size: int) -> None"},
    {"settle", settle, METH_O, "settle(seconds)"},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "shelf", .m_size = -1, .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit_shelf(void) {
    PyObject *module = PyModule_Create(&MODULE);
    return module && PyModule_AddType(module, &ShelfType) == 0 ? module : NULL;
}
