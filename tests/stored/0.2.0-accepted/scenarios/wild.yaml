declare: "void save(void); void restore(void); int equals(void); int follow(size_t); int either(int);"
steps:
  - {load: ../org.sound.so, as: lib}
  - {python: "import os; lib.follow(int(os.environ['POINTER']))"}
expect:
  - when: {environment: host, os: linux, arch: x86_64}
    outcome: crash
    step: 2
    signature: null-dereference in follow
    called_from: 'import os; lib.follow(int(os.environ[''POINTER'']))'
    reason: it is known
