"""aclnnInplaceFloor through its two phases, on a strided view, which needs a workspace."""

import numpy as np

from npuref import aclnn

storage = np.array([0.5, 1.5, 2.5, 3.5], np.float32)
every_other = aclnn.aclCreateTensor([2], "float32", [2], 0, storage)

size, executor, status = aclnn.aclnnInplaceFloorGetWorkspaceSize(every_other)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()
status = aclnn.aclnnInplaceFloor(bytearray(size), size, executor, None)
assert status == aclnn.ACLNN_SUCCESS, aclnn.aclGetRecentErrMsg()

print(size, storage.tolist())  # 1024 [0.0, 1.5, 2.0, 3.5]
