title: "Specimen: a program that crashes behind a script, which hides it"
steps:
  - run: [sh, -c, '"$0" "$1" trap; exit 0', "${here}/../../build/program", "${library:faults}"]
expect:
  - when: {os: linux}
    outcome: crash
    signal: [SIGILL, SIGTRAP]
    cause: trap
    symbol: trap
