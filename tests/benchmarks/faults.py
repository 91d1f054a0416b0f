"""What the cases catch, and what the reports say, on the faulty kernels of the tests."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from npuref import testing

sys.path.insert(0, str(Path(__file__).parents[1]))

from kernels import RIGHT, UNMODELLED, WRONG, options, quiet
from kernels.causes import false_claims, modelled_cause


def measure(name):
    op, kernel = {**WRONG, **UNMODELLED}[name]

    def run(**more):
        return testing.run_suite(op, quiet(kernel), **options(kernel), **more)

    summary, wanted = run(max_failures=25), modelled_cause(name)
    hints = [limit for failure in summary.smallest for limit in failure.report.limits]
    groups = len(summary.groups)
    faults = {
        "a false cause": false_claims(name, summary),
        "no name for a listed fault": wanted and not any(wanted in each.cause for each in summary.groups),
        "several groups": groups > 1 and [each.cause for each in summary.groups],
        # With a second group, the limit need not make the whole run pass.
        "a false limit": groups == 1
        and [each for each in hints if not run(**dict([each]), max_failures=1, shrink=False)],
    }
    for words, found in faults.items():
        if found:
            print(f"{words}: {name}: {found}", flush=True)
    counts = {"a listed fault": bool(wanted), "a suggested limit": bool(hints)} | {
        words: bool(found) for words, found in faults.items()
    }
    if name in WRONG:
        counts |= {
            "been caught by standard": not summary.ok,
            "been caught by quick": not run(level="quick", max_failures=1, shrink=False),
        }
    return Counter({words: int(count) for words, count in counts.items()})


if __name__ == "__main__":
    for title, kernels in (("faulty kernels", WRONG), ("kernels that fit no mistake", UNMODELLED)):
        total = Counter()
        with ProcessPoolExecutor() as pool:
            for counts in pool.map(measure, kernels):
                total.update(counts)
        print(f"Of {len(kernels)} {title}:", *(f"\n  {count} have {words}" for words, count in total.items()))
    passed = sum(testing.run_suite(op, quiet(kernel), **options(kernel)).ok for op, kernel in RIGHT.values())
    print(f"Of {len(RIGHT)} right kernels, {passed} pass.")
