title: An unaligned buffer is copied, and released at once
tags: [buffers]
steps:
  - load: tensorflow
  - tensorflow.buffer_tensor: {value: [7, 8, 9], dtype: int64, aligned: false}
    as: tensor
  - tensorflow.released:
    returns: [24]
  - tensorflow.read: $tensor
    returns: [7, 8, 9]
  - tensorflow.delete: $tensor
  - tensorflow.released:
    returns: [24]
