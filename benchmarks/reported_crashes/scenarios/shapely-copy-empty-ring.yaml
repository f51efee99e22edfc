title: Copying an empty ring
issue: https://github.com/shapely/shapely/issues/1410
crashed_with: [shapely==1.8.5]
steps:
  - python: |
      import copy
      from shapely import geometry
      copy.deepcopy(geometry.LinearRing())
