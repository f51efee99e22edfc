title: Unload the library, then exit
tags: [loading]
crashed_with: [tensorflow-cpu==2.22.0]
steps:
  - load: tensorflow
  - tensorflow.version:
    as: version
  - unload: tensorflow
  - python: assert version.startswith("2."), version
expect:
  - when: {os: linux, versions: {tensorflow: ">=2.22"}}
    outcome: crash
    signal: SIGSEGV
    cause: unloaded-code
    phase: exit
    reason: an exit handler still points into the unloaded library
