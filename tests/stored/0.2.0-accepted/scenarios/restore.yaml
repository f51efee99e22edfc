declare: "void save(void); void restore(void); int equals(void); int follow(size_t); int either(int);"
steps:
  - {load: ../org.sound.so, as: lib}
  - {call: restore}
expect:
  - when: {environment: host, os: linux, arch: x86_64}
    outcome: crash
    step: 2
    signature: null-dereference in long> < restore
    reason: it is known
