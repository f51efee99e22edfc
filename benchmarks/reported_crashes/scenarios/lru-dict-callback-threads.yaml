title: Two threads insert while the eviction callback waits
issue: https://github.com/amitdev/lru-dict/issues/22
crashed_with: [lru-dict==1.2.0]
steps:
  - python: |
      import time
      from concurrent.futures import ThreadPoolExecutor
      from lru import LRU

      recent = LRU(1, lambda key, value: time.sleep(0.001))

      def fill(prefix):
          for number in range(200):
              recent[f"{prefix}{number}"] = [number]

      with ThreadPoolExecutor(2) as pool:
          list(pool.map(fill, "ab"))
