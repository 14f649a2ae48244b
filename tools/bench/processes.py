"""Starting programs, and reading their CPU time and memory from outside, the same way for all."""

import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
BUILD = SOURCES.parents[1] / "build/bench"
PROGRAMS = BUILD / "tools/bench"
BULKHEAD = BUILD / "tools/cli/bulkhead"

CORES = sorted(os.sched_getaffinity(0))
Command = Sequence[object]


def words(command: Command, cores: Sequence[int] = CORES) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]


@contextmanager
def running(command: Command, cores: Sequence[int] = CORES,
            log: int | None = None) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(words(command, cores), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(command: Command, cores: Sequence[int] = CORES) -> str:
    done = subprocess.run(words(command, cores), capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise RuntimeError(f"{command} ended with status {done.returncode}: {done.stderr}")
    return done.stdout


def cpu_us(pid: int) -> float:
    """User and system time of all the process's threads, from the clock of clock_getcpuclockid."""
    return time.clock_gettime_ns(~pid << 3 | 2) / 1000


def resident_bytes(pid: int) -> int:
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * int(re.findall(r"Rss: +(\d+)", rollup)[0])
