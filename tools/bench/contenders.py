"""Runs deepnet and its peers so that they can take turns on the same cores."""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
OWN_PRECISIONS = ["f32", "bf16", "i16"]


class Contender(ABC):
    """A training process that works only during its turn."""

    def __init__(self, command: list[str], env: dict[str, str], stderr: int | None) -> None:
        start = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, text=True, env=os.environ | env
        )
        self.first_step()
        self.first_step_seconds = time.perf_counter() - start
        self.times: list[float] = []

    @abstractmethod
    def first_step(self) -> None: ...

    @abstractmethod
    def take_turn(self, steps: int) -> None:
        """Adds the seconds of at least `steps` steps to `times`."""

    def seconds(self) -> float:
        return statistics.median(self.times)

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Peer(Contender):
    def __init__(self, name: str, precision: str, workload: str) -> None:
        # Keeps glibc from handing each step's large tensors back to the system, only to fault them in again.
        malloc = {"MALLOC_TRIM_THRESHOLD_": str(2**33), "MALLOC_MMAP_THRESHOLD_": str(2**30)}
        super().__init__([sys.executable, str(HERE / "peer.py"), name, precision, workload], malloc, None)

    def first_step(self) -> None:
        self.step()

    def step(self) -> float:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def take_turn(self, steps: int) -> None:
        self.times += [self.step() for _ in range(steps)]


class Deepnet(Contender):
    """A real `deepnet train`, stopped between its turns. Its steps are timed from its own metrics.jsonl."""

    def __init__(self, flags: list[str], program: Sequence[str] = (str(BUILD / "deepnet"),)) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.announcement = ""
        command = [*program, "train", *flags, "--max-update", "100000", "--save-dir", self.folder.name]
        super().__init__(command, {}, subprocess.PIPE)

    def first_step(self) -> None:
        assert self.process.stderr
        for line in self.process.stderr:
            if line.startswith("update 1/"):
                self.process.send_signal(signal.SIGSTOP)
                return
            self.announcement += line
        sys.exit(self.announcement)

    def clock(self) -> list[float]:
        rows = Path(self.folder.name, "metrics.jsonl").read_text().split("\n")[:-1]
        return [json.loads(row)["elapsed"] for row in rows]

    def take_turn(self, steps: int) -> None:
        paused_in = len(self.clock())  # that step's time includes the pause
        self.process.send_signal(signal.SIGCONT)
        if self.times:  # looking at the log takes time from a core, so wait until it should be ready
            time.sleep((steps + 1) * self.seconds())
        while len(clock := self.clock()) <= paused_in + steps:
            if self.process.poll() is not None:
                sys.exit(f"deepnet ended early, with status {self.process.returncode}: {self.process.communicate()}")
            time.sleep(0.05)
        self.process.send_signal(signal.SIGSTOP)
        self.times += [clock[i + 1] - clock[i] for i in range(paused_in, len(clock) - 1)]

    def estimate_mib(self) -> float:
        number, unit = re.findall(r"memory: about ([\d.]+) (\w+)", self.announcement)[0]
        return float(number) * (1024 if unit == "GiB" else 1)


def fma_peak() -> float:
    """GFLOP/s, on all cores."""
    return float(subprocess.check_output([BUILD / "bench_products", "--peak"]))
