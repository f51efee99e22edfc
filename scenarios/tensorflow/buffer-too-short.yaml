title: A buffer shorter than its shape, and the NULL goes unchecked
tags: [buffers]
steps:
  - load: tensorflow
  - tensorflow.buffer_tensor: {value: [1, 2], shape: [2, 3]}
    as: tensor
  - call: TF_TensorData
    args: [$tensor]
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: TF_TensorData
    reason: TF_NewTensor returns NULL, and the caller does not check
