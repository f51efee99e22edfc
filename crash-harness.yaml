scenarios: [scenarios]

libraries:
  tensorflow: {binding: tensorflow}

# The CPU-only wheel is called tensorflow-cpu on Linux x86-64, and tensorflow elsewhere.
environments:
  tf-2.21:
    packages:
      - tensorflow-cpu==2.21.0; platform_machine == 'x86_64'
      - tensorflow==2.21.0; platform_machine != 'x86_64'
    platforms: &with-current-wheels [linux-*, macos-arm64]
  tf-2.22:
    packages: &newest
      - tensorflow-cpu==2.22.0; platform_machine == 'x86_64'
      - tensorflow==2.22.0; platform_machine != 'x86_64'
    platforms: *with-current-wheels
  no-avx:
    packages: *newest
    cpu: Nehalem
    only: [tensorflow/load-local, tensorflow/load-global]
    platforms: [linux-x86_64]
    optional: true
  scrubbed-heap:  # glibc fills new and freed memory with these bytes, so a stale read gives a wrong value
    packages: *newest
    matrix: {env: [{MALLOC_PERTURB_: 85}, {MALLOC_PERTURB_: 165}]}
    only: [tensorflow/buffer-round-trip]
    platforms: [linux-*]
  tf-2.16:  # the last release for Intel Macs; it needs Python 3.12 or older
    packages: [tensorflow==2.16.2]
    platforms: [macos-x86_64]
