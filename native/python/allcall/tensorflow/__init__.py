"""TensorFlow's removed `Rpc` and `TryRpc` ops, carried out by allcall workers.

They need graph mode: build a `tf.Graph`, and run it in a `tf.compat.v1.Session` on a cluster that
has an `allcall worker` among its tasks.

    with tf.Graph().as_default():
        with tf.device("/job:allcall/task:0"):
            replies = rpc(["host1:9000", "host2:9000"], "/pkg.Service/Method", b"")
        with tf.compat.v1.Session("grpc://127.0.0.1:2222") as session:
            print(session.run(replies))
"""

from ._library import declare_ops
from ._ops import TryRpcResult, rpc, try_rpc

__all__ = ["TryRpcResult", "declare_ops", "rpc", "try_rpc"]
