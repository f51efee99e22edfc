# Releases with crashes that their users reported in public. `crash-harness run --prove` shows each crash, and
# `python -m benchmarks.hunt_score` counts those that `hunt` finds unaided.
environments:
  plain:
    python: "3.11"
    except: [zstd-jni-close-twice]
  guard:
    checker: guard
    only: [zstd-jni-close-twice]
