"""PyTorch and ONNX Runtime as kernels. Importing this needs the `peers` extra."""

from functools import cache

import numpy as np
import torch

from npuref._base import dtypes


def to_torch(x):
    """A tensor over the same memory."""
    if x.dtype.name == "bfloat16":
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)


@cache
def _session(dtype, threads):
    import onnx
    import onnxruntime

    element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    info = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("GatherND", ["params", "indices"], ["out"])],
        "gather",
        [info("params", element, None), info("indices", onnx.TensorProto.INT64, None)],
        [info("out", element, None)],
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def onnx_gather_nd(params, indices, threads=1):
    # Its Python interface has no bfloat16.
    data = dtypes.bits(params) if dtypes.name_of(params.dtype) == "bfloat16" else params
    feeds = {"params": data, "indices": indices.astype(np.int64, copy=False)}
    return _session(data.dtype, threads).run(None, feeds)[0].view(params.dtype)


def _scatter_nd_(x, indices, updates):
    return x.index_put_(indices.unbind(-1), updates)


#: The further ops that PyTorch has under no such name.
_SPELLED_OUT = {
    "cast": lambda x, to: x.to(to, copy=True),
    "scatter_nd": lambda x, indices, updates: _scatter_nd_(x.clone(), indices, updates),
    "scatter_nd_": _scatter_nd_,
    "pad": torch.nn.functional.pad,
}


def in_torch(op):
    return _SPELLED_OUT.get(op) or getattr(torch, op)
