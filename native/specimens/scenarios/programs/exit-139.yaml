title: "Specimen: a program that only exits with 139"
steps:
  - run: [sh, -c, exit 139]
expect:
  - outcome: fail
