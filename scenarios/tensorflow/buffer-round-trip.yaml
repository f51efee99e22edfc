title: A buffer of ${dtype} comes back as it went in
tags: [buffers]
params:
  dtype: [float64, int8, int64]
  aligned: [true, false]
steps:
  - load: tensorflow
  - tensorflow.buffer_tensor: {value: [1, 2, 3], dtype: $dtype, aligned: $aligned}
    as: tensor
  - tensorflow.read: $tensor
    returns: [1, 2, 3]
  - tensorflow.delete: $tensor
