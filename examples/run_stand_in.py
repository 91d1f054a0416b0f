"""Run stand_in_kernel.py as a separate process through `npuref test`: as it is, then with a tail bug."""

import subprocess
import sys
from pathlib import Path

test = [sys.executable, "-m", "npuref", "test", "floor", "--count", "8", "--dtype", "fp16", "--jobs", "2"]
kernel = [sys.executable, Path(__file__).with_name("stand_in_kernel.py"), "{input0}", "{output0}", "{dtype0}"]

for flags, expected in (([], 0), (["--tail-bug"], 1)):
    status = subprocess.run([*test, "--", *kernel, *flags]).returncode
    print(f"exit status {status}\n", flush=True)
    assert status == expected
