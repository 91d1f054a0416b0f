"""aclnnGatherNd through its two phases, with negative indices."""

import numpy as np

from npuref import aclnn

params = np.arange(6, dtype=np.int32).reshape(2, 3)
indices = np.array([[0, 2], [-1, -2]], np.int32)
out = np.empty(2, np.int32)

size, executor, status = aclnn.aclnnGatherNdGetWorkspaceSize(params, indices, True, out)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()
status = aclnn.aclnnGatherNd(bytearray(size), size, executor, None)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()

print(out.tolist())  # [2, 4]
