title: A file system is still registered at exit
issue: https://github.com/duckdb/duckdb/issues/11875
crashed_with: [duckdb==0.10.2, fsspec==2024.3.1]
steps:
  - python: |
      import duckdb, fsspec
      store = fsspec.filesystem("memory")
      db = duckdb.connect()
      db.register_filesystem(store)
      type(store).clear_instance_cache()
