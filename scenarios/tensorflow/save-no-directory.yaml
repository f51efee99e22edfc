title: Saving into a directory that does not exist raises
tags: [checkpoints]
steps:
  - include: ../../common/open-session.yaml
  - tensorflow.restore: {session: $session, path: "${here}/model/trained"}
  - tensorflow.save: {session: $session, path: "${scratch}/no/such/directory/saved"}
    raises: NotFoundError
  - python: |
      import os
      assert not os.path.exists("no"), "a failed save should leave nothing behind"
  - tensorflow.close: $session
