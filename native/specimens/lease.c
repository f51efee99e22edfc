/* A specimen Python extension for `stress: gc`. A view does not keep its owner alive, unless this file is built with
 * -DSOUND=1. An owner that is part of a cycle outlives its last use until the next collection, which hides the bug. */
#include <Python.h>

#include "lease.h"

#ifndef SOUND
#define SOUND 0
#endif

static void release_owner(PyObject *owner) { release_block(PyCapsule_GetPointer(owner, "owner")); }

static PyObject *new_owner(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyCapsule_New(new_block(), "owner", release_owner);
}

static PyObject *view_of(PyObject *Py_UNUSED(module), PyObject *owner) {
    void *block = PyCapsule_GetPointer(owner, "owner");
    return block ? Py_BuildValue("NO", PyCapsule_New(block, "view", NULL), SOUND ? owner : Py_None) : NULL;
}

static PyObject *read_view(PyObject *Py_UNUSED(module), PyObject *view) {
    int *block = PyCapsule_GetPointer(PyTuple_GetItem(view, 0), "view");
    return block ? PyLong_FromLong(*block) : NULL;
}

static PyMethodDef functions[] = {
    {"new_owner", new_owner, METH_NOARGS, NULL},
    {"view_of", view_of, METH_O, NULL},
    {"read_view", read_view, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lease", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit_lease(void) {
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
