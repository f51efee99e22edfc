title: A string tensor is the first thing created
tags: [strings]
steps:
  - load: tensorflow
  - tensorflow.string_tensor: {value: [hello, "a string too long to be stored inline"]}
    as: text
  - tensorflow.read: $text
    returns: [hello, "a string too long to be stored inline"]
  - tensorflow.delete: $text
