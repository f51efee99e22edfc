title: A registered fsspec filesystem outlives the interpreter
issue: https://github.com/duckdb/duckdb/issues/11875
crashed_with: [duckdb==0.10.2, fsspec==2024.3.1]
steps:
  - python: |
      import duckdb
      from fsspec.implementations.memory import MemoryFileSystem
      connection = duckdb.connect()
      connection.register_filesystem(MemoryFileSystem(skip_instance_cache=True))
      assert connection.filesystem_is_registered("memory")
expect:
  - when: {versions: {duckdb: 0.10.2}}
    outcome: crash
    signal: SIGABRT
    phase: exit
    symbol: duckdb::PythonFilesystem::~PythonFilesystem
