"""What the cases catch, and which causes the reports name, on the faulty kernels of the tests."""

import sys
from pathlib import Path

from npuref import testing

sys.path.insert(0, str(Path(__file__).parents[1]))

from kernels import RIGHT, WRONG, options, quiet
from kernels.causes import is_true, modelled_cause

caught = {"quick": 0, "standard": 0}
modelled = named = false = 0
for name, (op, kernel) in WRONG.items():
    for level in caught:
        summary = testing.run_suite(
            op, quiet(kernel), level=level, max_failures=25, shrink=False, **options(kernel)
        )
        caught[level] += not summary.ok
    causes = {cause for failure in summary.failures for cause in failure.report.causes}
    for cause in causes:
        if not is_true(name, cause):
            false += 1
            print(f"false: {name}: {cause}")
    if wanted := modelled_cause(name):
        is_named = any(wanted in group.cause for group in summary.groups)
        modelled, named = modelled + 1, named + is_named
        if not is_named:
            print(f"not named: {name}")
print(f"Of {len(WRONG)} faulty kernels, standard catches {caught['standard']} and quick {caught['quick']}.")
print(f"{modelled} have a fault that npuref models, and {named} get that cause. False causes: {false}.")
passed = sum(testing.run_suite(op, quiet(kernel), **options(kernel)).ok for op, kernel in RIGHT.values())
print(f"Of {len(RIGHT)} right kernels, {passed} pass.")
