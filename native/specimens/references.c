/* Specimen: functions that count Python's references wrongly, on purpose. Load it with ctypes.PyDLL.
 * It declares the little that it needs of Python's stable ABI, so one build suits every version. */
#include <stddef.h>

typedef struct object PyObject;
void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
PyObject *PyUnicode_FromString(const char *text);

static PyObject *held[4096];
static size_t held_count;

/* These four are the bugs. */
void release_argument(PyObject *argument) { Py_DecRef(argument); }

PyObject *return_borrowed(PyObject *argument) { return argument; }

PyObject *return_private(void) {
    static PyObject *text;
    if (!text) text = PyUnicode_FromString("a private string");
    return text;
}

void leak_argument(PyObject *argument) { Py_IncRef(argument); }

/* The rest is sound, though the collector cannot see the references that it holds. */
void remember_last(PyObject *argument) {
    static PyObject *last;
    Py_IncRef(argument);
    Py_DecRef(last);
    last = argument;
}

void push(PyObject *argument) {
    if (held_count < sizeof held / sizeof *held) {
        Py_IncRef(argument);
        held[held_count++] = argument;
    }
}

void drop_one(void) {
    if (held_count > 0) Py_DecRef(held[--held_count]);
}
