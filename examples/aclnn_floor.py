"""aclnnFloor through its two phases."""

import numpy as np

from npuref import aclnn

x = np.array([-1.5, -0.0, 0.5, 2.0], np.float16)
out = np.empty_like(x)

size, executor, status = aclnn.aclnnFloorGetWorkspaceSize(x, out)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()
status = aclnn.aclnnFloor(bytearray(size), size, executor, None)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()

print(out.tolist())  # [-2.0, -0.0, 0.0, 2.0]
