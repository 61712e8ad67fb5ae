"""Times `esclusa ui` in a pseudo-terminal, with a diff of one line and one of 100,000."""

import os
import pty
import select
import statistics
import subprocess
import termios
import time
from pathlib import Path

from tools import Esclusa

SAMPLES, IDLE_SECONDS = 11, 5


class Screen:
    def __init__(self, tool: Esclusa) -> None:
        self.terminal, inside = pty.openpty()
        termios.tcsetwinsize(inside, (50, 160))
        arena = tool.arena
        self.process = subprocess.Popen(
            ["esclusa", "ui"],
            cwd=arena.repo,
            env={**arena.env, "TERM": "xterm-256color"},
            stdin=inside,
            stdout=inside,
            stderr=inside,
            start_new_session=True,
        )
        os.close(inside)

    def millis_until(self, word: bytes, key: bytes = b"") -> float:
        started, drawn = time.perf_counter(), b""
        os.write(self.terminal, key)
        while word not in drawn:
            if not select.select([self.terminal], [], [], 30)[0]:
                raise RuntimeError(f"the screen never showed {word!r}")
            drawn += os.read(self.terminal, 1 << 16)
        return (time.perf_counter() - started) * 1000

    def processor_millis(self) -> float:
        """Linux only."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        self.process.terminate()
        os.close(self.terminal)
        self.process.wait()


def measure(tool: Esclusa) -> None:
    for lines in (1, 100_000):
        branch = tool.arena.make_branches(tool.stage(), 1)[0]
        rows = "".join(f"{row}\n" for row in range(lines - 1))
        tool.arena.commit(
            {branch.file: f"FIRSTLINE\n{rows}".replace(f"\n{lines - 2}\n", "\nZZZZZZZZ\n")}, branch.folder
        )
        tool.submit(branch)
        tool.settle()
        opening, jumping = [], []
        for _ in range(SAMPLES):
            screen = Screen(tool)
            opening.append(screen.millis_until(b"FIRSTLINE"))
            jumping += [screen.millis_until(b"ZZZZZZZZ", b"G")] if rows else []
            screen.close()
        print(f"  {f'open, {lines:,}-line diff':<26} {statistics.median(opening):8.1f} ms")
        if jumping:
            print(f"  {'jump to its end':<26} {statistics.median(jumping):8.1f} ms")
        tool.arena.run("esclusa", "withdraw", branch.name)
    screen = Screen(tool)
    screen.millis_until(b"stage")
    time.sleep(1)
    before = screen.processor_millis()
    time.sleep(IDLE_SECONDS)
    print(f"  {f'processor, {IDLE_SECONDS} s idle':<26} {screen.processor_millis() - before:8.1f} ms")
    screen.close()
