"""What a runtime supplies to `hunt`, and the code that the runtimes share for it."""
