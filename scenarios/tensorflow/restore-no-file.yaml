title: Restoring from a file that does not exist raises, and the session still works
tags: [checkpoints]
steps:
  - include: ../../common/open-session.yaml
  - tensorflow.restore: {session: $session, path: "${scratch}/nothing"}
    raises: NotFoundError
  - tensorflow.restore: {session: $session, path: "${here}/model/trained"}
  - tensorflow.float_tensor: {value: [[1, 1], [10, 100]]}
    as: x
  - tensorflow.run: {session: $session, feed: {x: $x}, fetch: y}
    returns: [[5.5], [320.5]]
  - tensorflow.close: $session
