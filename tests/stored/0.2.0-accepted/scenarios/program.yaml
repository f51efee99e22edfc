steps:
  - run: ["${here}/../org.sound.main"]
expect:
  - when: {environment: host, os: linux, arch: x86_64}
    outcome: crash
    step: 1
    signature: null-dereference in main
    program: org
    reason: it is known
