/* A specimen Python extension for `hunt`. Each bug needs a checker or a stress to show, and -DSOUND=1 takes them out.
 */
#include <Python.h>
#include <stdatomic.h>
#include <unistd.h>

enum { SPOONS = 2, SPARE_REFERENCES = 4000 };

typedef struct {
    PyObject ob_base;
    PyObject **contents;
} Jar;

static PyObject *lid;

/* Bug, under refs: it returns a borrowed reference. The lid has so many that no batch of a hunt uses them up. */
static PyObject *borrow(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    if (SOUND) Py_INCREF(lid);
    return lid;
}

/* This is no bug to a hunt: it only leaks a reference. */
static PyObject *hoard(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    Py_INCREF(&PyList_Type);
    Py_RETURN_NONE;
}

static int jar_traverse(Jar *self, visitproc visit, void *arg) {
    Py_VISIT(*self->contents);
    return 0;
}

static PyTypeObject JarType = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "pantry.Jar",
    .tp_basicsize = sizeof(Jar),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = (traverseproc)jar_traverse,
};

/* Bug, under gc: the collector can see the jar before it has contents. */
static PyObject *fill(PyObject *module, PyObject *Py_UNUSED(nothing)) {
    PyObject *contents = NULL;
    Jar *jar = (Jar *)PyType_GenericAlloc(&JarType, 0);
    if (!jar) return NULL;
    if (SOUND) jar->contents = &contents;
    contents = PyRun_String("[{1}, {2}, {3}]", Py_eval_input, PyModule_GetDict(module), NULL);
    jar->contents = &contents;
    PyObject_GC_UnTrack(jar);
    Py_DECREF(jar);
    return contents;
}

/* Bug, under threads: there is no spoon for a third thread. */
static PyObject *stir(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    static atomic_int in_use, spoons[SPOONS];
    atomic_int *spoon = in_use++ < SPOONS || SOUND ? spoons : NULL;
    PyThreadState *state = PyEval_SaveThread();
    usleep(1);
    ++*spoon;
    in_use--;
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

/* Bug, under no-memory: the allocation is not checked. */
static PyObject *weigh(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    int *scales = malloc(sizeof *scales);
    if (SOUND && !scales) return PyErr_NoMemory();
    *scales = 1;
    free(scales);
    Py_RETURN_NONE;
}

static PyMethodDef FUNCTIONS[] = {
    {"borrow", borrow, METH_NOARGS, "borrow()"}, {"hoard", hoard, METH_NOARGS, "hoard()"},
    {"fill", fill, METH_NOARGS, "fill()"},       {"stir", stir, METH_NOARGS, "stir()"},
    {"weigh", weigh, METH_NOARGS, "weigh()"},    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "pantry", .m_size = -1, .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit_pantry(void) {
    lid = PyType_Ready(&JarType) == 0 ? PyByteArray_FromStringAndSize("lid", 3) : NULL;
    for (int count = 0; lid && count < SPARE_REFERENCES; count++) Py_INCREF(lid);
    return lid ? PyModule_Create(&MODULE) : NULL;
}
