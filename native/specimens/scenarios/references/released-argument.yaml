title: "Specimen: a function releases a reference to its argument, which it had only borrowed"
steps:
  - python: |
      import ctypes
      release_argument = ctypes.PyDLL(libraries["references"]).release_argument
      release_argument.argtypes = [ctypes.py_object]
      items = [1, 2]
  - python: release_argument(items)
expect:
  - outcome: crash
    cause: reference-count
    step: 2
