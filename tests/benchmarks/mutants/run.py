"""Measure how many mechanically mutated, tiled C kernels npuref's cases catch. Needs a C compiler, `cc`.

    python tests/benchmarks/mutants/run.py --count 75 --jobs 2

Many mutants are harmless. One counts as real if the suite catches it, or else the fuzzer does. Neither sees
a fault that needs more than 2^31 elements, a stray read, or an overrun that stays in the kernel's own memory.
"""

import argparse
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fuzzer import DEFINITIONS, WRONG_RESULT
from kernels import LIBRARY_VARIABLE
from mutations import HERE, build, mutations
from tqdm import tqdm

from npuref.testing import run_suite


class Verdict(NamedTuple):
    caught_by_quick: bool
    caught_by_standard: bool
    fuzzer_finding: str

    @property
    def real(self):
        return any(self)


def distinct_mutants(op, original, seed):
    """Compiled mutants in random order, without those whose object code has been seen before."""
    candidates = list(mutations(op))
    random.Random(f"{op} {seed}").shuffle(candidates)
    seen = {original.read_bytes()}
    for number, mutation in enumerate(candidates):
        try:
            library = build(op, original.parent / str(number), mutation)
        except subprocess.CalledProcessError:
            continue
        code = library.read_bytes()
        if code not in seen:
            seen.add(code)
            yield mutation, library


def suite_catches(op, level):
    kernel = f"{HERE / 'kernels.py'}:{op}"
    return not run_suite(op, kernel, level=level, max_failures=1, shrink=False, timeout=10).ok


def fuzz(op, seconds, seed):
    """What the fuzzer found, or an empty string."""
    command = [sys.executable, HERE / "fuzzer.py", op, str(seconds), str(seed)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 60)
    except subprocess.TimeoutExpired:  # a mutant may have damaged the fuzzer's own memory
        return "hang"
    if done.returncode == 0:
        return ""
    if done.returncode == WRONG_RESULT:
        fault = "wrong result"
    elif done.returncode < 0:
        fault = "hang" if done.returncode == -signal.SIGALRM else "crash"
    else:
        raise RuntimeError(f"The fuzzer itself failed:\n{done.stderr}")
    calls = ["no call", *done.stdout.splitlines()]
    return f"{fault} in call {len(calls) - 1}: `{calls[-1]}`, after `{calls[-2]}`"


def judge(op, library, fuzz_seconds, seed):
    os.environ[LIBRARY_VARIABLE] = str(library)
    quick, standard = suite_catches(op, "quick"), suite_catches(op, "standard")
    return Verdict(quick, standard, "" if quick or standard else fuzz(op, fuzz_seconds, seed))


def measure(op, folder, pool, options):
    original = build(op, folder)
    control = pool.submit(judge, op, original, options.fuzz_seconds, options.seed)
    mutants = list(islice(distinct_mutants(op, original, options.seed), options.count))
    if control.result().real:
        sys.exit(f"The unmutated {op} fails, so a score would mean nothing: {control.result()}")
    jobs = {
        mutation: pool.submit(judge, op, library, options.fuzz_seconds, options.seed)
        for mutation, library in mutants
    }
    return {mutation: job.result() for mutation, job in tqdm(jobs.items(), desc=op, disable=None)}


def print_row(name, verdicts):
    real = sum(verdict.real for verdict in verdicts)
    quick = sum(verdict.caught_by_quick for verdict in verdicts)
    standard = sum(verdict.caught_by_standard for verdict in verdicts)
    scores = " | ".join(f"{caught} ({caught / max(real, 1):.1%})" for caught in (quick, standard))
    print(f"| {name} | {len(verdicts)} | {real} | {scores} |")


def print_report(results):
    print("| op | mutants | real | caught by quick | caught by standard |\n|---|---|---|---|---|")
    for op, verdicts in results.items():
        print_row(op, verdicts.values())
    print_row("all", [verdict for verdicts in results.values() for verdict in verdicts.values()])
    for op, verdicts in results.items():
        for mutation, verdict in sorted(verdicts.items()):
            if verdict.real and not verdict.caught_by_standard:
                print(f"\n- {op}, {mutation.file}:{mutation.line}")
                print(f"  - was `{mutation.before}`\n  - now `{mutation.after}`")
                print(f"  - {verdict.fuzzer_finding or 'only the quick level caught it'}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--count", type=int, default=75, help="mutants for each op (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the mutants and the fuzzer's calls")
    parser.add_argument(
        "--op", action="append", choices=list(DEFINITIONS), help="only this op; may be repeated"
    )
    parser.add_argument("--jobs", type=int, default=2, help="mutants judged at once (default: %(default)s)")
    parser.add_argument("--fuzz-seconds", type=float, default=5, help="for a survivor (default: %(default)s)")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # many mutants crash
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(options.jobs) as pool:
        print_report({op: measure(op, Path(folder, op), pool, options) for op in options.op or DEFINITIONS})


if __name__ == "__main__":
    main()
