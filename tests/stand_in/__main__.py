"""python -m tests.stand_in FOLDER builds the stand-in, and prints the value for ASCEND_HOME_PATH."""

import sys

from . import build

print(build(sys.argv[1]).absolute())
