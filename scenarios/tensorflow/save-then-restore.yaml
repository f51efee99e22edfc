title: A changed model is saved, and restored in a second session
tags: [checkpoints]
steps:
  - include: ../../common/open-session.yaml
  - tensorflow.restore: {session: $session, path: "${here}/model/trained"}
  - tensorflow.run: {session: $session, target: raise_bias}
  - tensorflow.save: {session: $session, path: "${scratch}/saved"}
  - tensorflow.close: $session
  - tensorflow.session: $graph
    as: second
  - tensorflow.restore: {session: $second, path: "${scratch}/saved"}
  - tensorflow.float_tensor: {value: [[1, 1], [10, 100]]}
    as: x
  - tensorflow.run: {session: $second, feed: {x: $x}, fetch: y}
    returns: [[6.5], [321.5]]
  - tensorflow.close: $second
