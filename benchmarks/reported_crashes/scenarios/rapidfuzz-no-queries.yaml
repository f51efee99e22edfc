title: A distance matrix for an empty list of queries
issue: https://github.com/rapidfuzz/RapidFuzz/issues/277
crashed_with: [rapidfuzz==2.11.0, numpy==1.23.5]
steps:
  - python: |
      from rapidfuzz import process
      process.cdist([], ["pear"])
