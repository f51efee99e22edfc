"""Evidence to failure. `live` and `logs` gather evidence; `classify` is pure, and its knowledge is in lists."""
