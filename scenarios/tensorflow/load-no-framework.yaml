title: libtensorflow_cc is packaged without its framework library
tags: [loading]
steps:
  - python: |
      import os, shutil, sys
      alone = os.path.join(scratch, os.path.basename(libraries["tensorflow"]))
      # dyld follows a link before it looks for dependencies, so macOS needs a real copy.
      (shutil.copy if sys.platform == "darwin" else os.symlink)(libraries["tensorflow"], alone)
  - load: $alone
expect:
  - outcome: load-error
    cause: missing-library
    module: libtensorflow_framework
    reason: it looks for the framework library in its own directory
