title: Load with RTLD_LOCAL
tags: [loading]
steps:
  - load: tensorflow
    mode: local
  - tensorflow.version:
    as: version
  - python: |
      import ctypes
      assert version.startswith("2."), version
      assert not hasattr(ctypes.CDLL(None), "TF_Version"), "its symbols leaked into the process"
expect:
  - when: {cpu: Nehalem}
    outcome: crash
    signal: SIGILL
    cause: unsupported-instruction
    phase: load
    reason: the wheel is built with AVX, and uses it in a static initialiser
