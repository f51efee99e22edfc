steps:
  - python: assert 0, "got 0x9f86d081884c7d65 at 2020-01-02 03:04:05"
expect:
  - when: {environment: host, os: linux, arch: x86_64}
    outcome: fail
    step: 1
    signature: 'fail: assert 0, ''got 0x9f86d081884c7d65 at 2020-01-02 03:04:05'': AssertionError: got ADDRESS at TIME'
    called_from: 'assert 0, ''got 0x9f86d081884c7d65 at 2020-01-02 03:04:05'''
    reason: it is known
