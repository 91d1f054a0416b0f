"""The signals that ask a process to end."""

import signal

# Windows has only some of them.
ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")]
