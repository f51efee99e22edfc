"""Writes the graph and checkpoint beside this file. Run it with a Python that has TensorFlow.

The model is y = x @ weights + bias. Its initialisers are zeros, so only a restore can make it predict.
"""

from pathlib import Path

import tensorflow.compat.v1 as tf

here = Path(__file__).parent
with tf.Graph().as_default() as graph, tf.Session() as session:
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    weights = tf.Variable([[0.0], [0.0]], name="weights")
    bias = tf.Variable(0.0, name="bias")
    tf.add(x @ weights, bias, name="y")
    tf.group(bias.assign_add(1.0), name="raise_bias")
    saver = tf.train.Saver()
    (here / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    session.run([weights.assign([[2.0], [3.0]]), bias.assign(0.5)])
    saver.save(session, str(here / "trained"), write_meta_graph=False, write_state=False)
