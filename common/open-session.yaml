# Included by the scenarios that need the model. It leaves the names `graph` and `session`.
steps:
  - load: tensorflow
  - tensorflow.import_graph: ${here}/../scenarios/tensorflow/model/graph.pb
    as: graph
  - tensorflow.session: $graph
    as: session
