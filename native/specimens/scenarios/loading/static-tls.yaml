title: "Specimen: more thread-local storage than the loader has set aside"
steps:
  - load: ../../build/libbig-tls.so
expect:
  - when: {os: linux}
    outcome: load-error
    cause: static-tls
    module: libbig-tls
