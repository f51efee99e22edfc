title: Parsing deeply nested arrays
issue: https://github.com/ijl/orjson/issues/458
crashed_with: [orjson==3.9.14]
steps:
  - python: |
      import orjson
      depth = 400_000
      orjson.loads("[" * depth + "0" + "]" * depth)
