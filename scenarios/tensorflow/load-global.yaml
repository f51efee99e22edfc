title: Load with RTLD_GLOBAL
tags: [loading]
steps:
  - load: tensorflow
    mode: global
  - tensorflow.version:
    as: version
  - python: |
      import ctypes
      assert version.startswith("2."), version
      assert hasattr(ctypes.CDLL(None), "TF_Version"), "its symbols should be visible to the process"
expect:
  - when: {cpu: Nehalem}
    outcome: crash
    signal: SIGILL
    cause: unsupported-instruction
    phase: load
    reason: the wheel is built with AVX, and uses it in a static initialiser
