"""aclnnMedianDim through its two phases."""

import numpy as np

from npuref import aclnn

x = np.array([[4, 1, 3, 2], [6, 6, 6, 6]], np.int32)
values, indices = np.empty(2, np.int32), np.empty(2, np.int64)

size, executor, status = aclnn.aclnnMedianDimGetWorkspaceSize(x, 1, False, values, indices)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()
status = aclnn.aclnnMedianDim(bytearray(size), size, executor, None)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()

print(values.tolist(), indices.tolist())  # [2, 6] [3, 1]
