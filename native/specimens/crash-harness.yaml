# Specimens: libraries that are broken on purpose. Run `make` here, then `crash-harness run`.
# Each scenario's `expect` is the right answer, so every cell should be `known`, or `ok` for a fixed build.
libraries:
  faults: {path: build/libfaults.so, header: faults.h}
  graph: {path: build/libgraph.so, header: graph.h}
  references: {path: build/libreferences.so}
  cxx:
    path: build/libcxx.so
    declare: |
      int null_in_method(void);
      void throw_uncaught(void);
      void allocate_too_much(void);
      void call_pure_virtual(void);
      void crash_in_static_destructor(void);

environments:
  broken:
    except: [references/*]
  refs:
    checker: refs
    only: [references/*]
  fixed:
    libraries: {graph: build/libgraph-fixed.so}
    only: [imitations/*]
