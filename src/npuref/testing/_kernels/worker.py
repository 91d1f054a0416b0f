"""A kernel in a process of its own, so that a crash, a hang or a device fault fails only one case.

The tensors lie in memory that both processes map, so nothing large is sent.
"""

from __future__ import annotations

import mmap
import os
import sys
import tempfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Pipe
from typing import Any

import numpy as np

from ..._base.dtypes import Array
from ..._base.errors import SetupError
from ..._base.tensors import Spec, round_up
from ..._ops.attributes import Attrs
from .._cases.case import Case
from .._cases.memory import READABLE_BYTES, Placed
from .._report import Outcome, Report
from .caller import Caller, KernelFailed, Request
from .driver import DEFAULT_TIMEOUT, AnyCase, Settings
from .in_memory import WROTE_OUTSIDE, MemoryDriver, Prepared
from .process import Process, describe_exit
from .stopping import Stopped, uninterrupted

_START = (
    "import sys; sys.path[:] = sys.argv[3:]; from npuref.testing._kernels.worker_main import main; main()"
)
# Pages that are never touched cost nothing.
_GROWTH_BYTES = 1 << 29
# In bytes. A thread would only slow a smaller case down, and a larger one needs the memory.
_PREPARED_AHEAD = range(1 << 20, 1 << 28)
_SECONDS_TO_CLOSE = 10


class WorkerCaller(Caller):
    """Passes each call on to the caller that `make(request)` gives in the worker."""

    def __init__(self, make: Callable[[Request], Caller], request: Request, settings: Settings) -> None:
        self._make, self._request, self.settings = make, request, settings
        # Unlike /dev/shm, which is small in a container, a memfd has no limit of its own.
        has_memfd = hasattr(os, "memfd_create")
        self._file = open(os.memfd_create("npuref"), "r+b") if has_memfd else tempfile.TemporaryFile()  # noqa: SIM115
        self._shared: Array = np.empty(0, np.uint8)
        self._process: Process | None = None
        self._last_words: list[str] = []
        self._used = self.result_bytes = 0
        #: Then only a write to a fence stops the kernel.
        self.may_read_fences = False
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def memory(self, nbytes: int) -> Array:
        """Results that the kernel returns come back in the `result_bytes` after these."""
        self._used = round_up(nbytes, mmap.PAGESIZE)
        if self._used + self.result_bytes > len(self._shared):
            size = round_up(self._used + self.result_bytes, _GROWTH_BYTES)
            self._file.truncate(size)
            self._shared = np.frombuffer(mmap.mmap(self._file.fileno(), size), np.uint8)
        return self._shared

    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        returned = self._ask("call", len(memory), self._used, tensors, attrs, self.may_read_fences)
        return [
            spec.zeros()
            if start is None
            else memory[start : start + spec.nbytes].view(spec.dtype).reshape(spec.shape)
            for spec, start in returned
        ]

    def phase_one(self, specs: Sequence[Spec | None], attrs: Attrs) -> int:
        return int(self._ask("phase_one", specs, attrs))

    def last_words(self) -> list[str]:
        """The end of what the worker printed since this was last asked."""
        words, self._last_words = self._last_words + (self._process.last_words() if self._process else []), []
        return words

    def _start(self) -> None:
        self._channel, theirs = Pipe()
        with theirs:
            files = (theirs.fileno(), self._file.fileno())
            # -u also keeps C's printf from holding back a kernel's last words.
            command = [sys.executable, "-u", "-c", _START, *map(str, (*files, *sys.path))]
            self._process = Process(command, self.settings.stop, pass_fds=files)
        self._process.watch(self._channel)
        try:
            self.abilities = self._exchange(
                (self._make, self._request), max(self.settings.timeout, DEFAULT_TIMEOUT)
            )
        except KernelFailed as error:
            raise SetupError(
                " ".join([f"while it was being loaded, {error.detail}.", *self.last_words()])
            ) from None
        self._process.last_words()

    def _ask(self, *message: Any) -> Any:
        if self._process is None:
            self._start()
        return self._exchange(message, self.settings.timeout)

    def _exchange(self, message: Any, timeout: float) -> Any:
        assert self._process
        try:
            self._channel.send(message)
            if not self._process.wait(timeout):
                raise KernelFailed(
                    Outcome.TIMED_OUT, f"the kernel timed out after {timeout:g} s", is_fatal=True
                )
            if not self._channel.poll():
                raise EOFError
            answer = self._channel.recv()
            self._process.refuse_a_cpu_fallback()
            if isinstance(answer, Exception):
                raise answer
        except (EOFError, ConnectionError):
            outcome, words = describe_exit(self._end(patience=1))
            raise KernelFailed(outcome, f"the kernel {words}") from None
        except BaseException as error:
            if not isinstance(error, KernelFailed) or error.is_fatal:
                self._end()
            raise
        return answer

    def _end(self, patience: float = 0) -> int:
        process, self._process = self._process, None
        assert process
        try:
            process.hang_up(self._channel)
            if patience:
                process.wait(patience)
        finally:
            status = process.end()
            self._last_words += process.last_words()
        return status

    def stop_worker(self) -> None:
        """It frees what it holds when its channel closes. The next call starts a new one."""
        if self._process:
            with suppress(Stopped):
                self._end(_SECONDS_TO_CLOSE)
        self._last_words = []

    def close(self) -> None:
        self.stop_worker()
        self._file.close()


class WorkerDriver(MemoryDriver):
    caller: WorkerCaller

    def __init__(self, make: Callable[[Request], Caller], request: Request, settings: Settings) -> None:
        super().__init__(WorkerCaller(make, request, settings), settings)
        self._has_touched_a_fence = False
        self._ahead: dict[Case, Future[Prepared]] = {}

    def memory(self, nbytes: int) -> Array:
        return self.caller.memory(nbytes)

    def run(self, cases: Sequence[AnyCase]) -> Generator[Report, None, None]:
        """A large case is made ready while the one before it runs, which pays for the worker."""
        with ThreadPoolExecutor(1) as helper:
            for case, following in zip(cases, [*cases[1:], None]):
                self._ahead = {each: future for each, future in self._ahead.items() if each is case}
                if (
                    isinstance(following, Case)
                    and following is not case
                    and following.nbytes in _PREPARED_AHEAD
                ):
                    with uninterrupted(self.settings.stop):
                        self._ahead[following] = helper.submit(super().prepared, following)
                yield self.run_case(case)

    def prepared(self, case: Case) -> Prepared:
        if case not in self._ahead:
            return super().prepared(case)
        with uninterrupted(self.settings.stop):
            return self._ahead.pop(case).result()

    def run_case(self, case: AnyCase) -> Report:
        self.caller.settings, fenced = self.settings, False
        if isinstance(case, Case):
            fenced = self.abilities.reads_host_memory and case.one_in(4, "fenced")
            # A result may come in a wider dtype than the golden's.
            self.caller.result_bytes = sum(8 * spec.size + READABLE_BYTES for spec in case.output_specs)
        report = self._run(case, fenced)
        if not (fenced and report.outcome is Outcome.BAD_ADDRESS and self._touches_the_fence(case)):
            return report
        self.caller.may_read_fences = True
        try:
            writes = self._run(case, fenced).outcome is Outcome.BAD_ADDRESS
        finally:
            self.caller.may_read_fences = False
        cause = WROTE_OUTSIDE if writes else "read past the end of an input"
        detail = f"the kernel touches a protected page, {READABLE_BYTES} bytes or more after an input"
        return replace(report, outcome=Outcome.TRESPASSED, causes=(cause,)).with_lines(f"{cause}: {detail}")

    def _run(self, case: AnyCase, fenced: bool) -> Report:
        report = self.attempt(case, fenced)
        words = self.caller.last_words()
        return report if report.ok else report.with_lines(*words)

    def _touches_the_fence(self, case: AnyCase) -> bool:
        """Whether it is the page that stops the kernel, and not another crash or a rare one."""
        if self._run(case, fenced=False).outcome is Outcome.BAD_ADDRESS:
            return False
        self._has_touched_a_fence = (
            self._has_touched_a_fence or self._run(case, fenced=True).outcome is Outcome.BAD_ADDRESS
        )
        return self._has_touched_a_fence

    def forget(self) -> None:
        self.caller.stop_worker()

    def close(self) -> None:
        self.caller.close()
