"""Three ops of your own. Try one: npuref test examples/rounding_ops.py:ceil --torch torch:ceil"""

import numpy as np

import npuref

FLOATS = ["f16", "bf16", "f32", "f64"]

ceil = npuref.define("ceil", np.ceil, like="floor", dtypes=FLOATS, api="aclnnCeil")
trunc = npuref.define("trunc", np.trunc, like="floor", dtypes=FLOATS, api="aclnnTrunc")
round = npuref.define("round", np.rint, like="floor", dtypes=FLOATS, api="aclnnRound")  # halves go to even
