"""aclnnSignbit through its two phases."""

import numpy as np

from npuref import aclnn

x = np.array([-0.0, 0.0, -2.0], np.float32)
out = np.empty(3, bool)

size, executor, status = aclnn.aclnnSignbitGetWorkspaceSize(x, out)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()
status = aclnn.aclnnSignbit(bytearray(size), size, executor, None)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()

print(out.tolist())  # [True, False, True]
