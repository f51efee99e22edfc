declare: int either(int);
repeat: 2
steps:
  - {load: ../org.sound.so, as: lib}
  - python: |
      with open(here + "/turns", "a") as turns:
          turn = turns.tell()
          turns.write("x")
      lib.either(turn % 2)
expect:
  - when: {environment: host, os: linux, arch: x86_64}
    outcome: crash
    step: 2
    signature: null-dereference in either
    called_from: lib.either(turn % 2)
    reason: it is known
