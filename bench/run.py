"""Drives the release binary and its peers on the same repositories, checks what each landed, and prints medians."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import ci
import projects
import scale
import screen
import tools
from arena import Arena, Branch, Workload
from tools import Tool

ROOT = Path(__file__).resolve().parent.parent


def burst(tool: Tool, branches: list[Branch]) -> float:
    """From the first submission to the last landing."""
    started = time.perf_counter()
    for branch in branches:
        tool.submit(branch)
    tool.land(branches)
    return time.perf_counter() - started


def gated_beforehand(tool: Tool, branches: list[Branch]) -> float:
    """From approval to the last landing, with all the time before it that the tool can use."""
    for branch in branches:
        tool.submit(branch)
    tool.prepare()
    started = time.perf_counter()
    tool.land(branches)
    return time.perf_counter() - started


def spread_out(tool: Tool, branches: list[Branch]) -> float:
    """The median time from approval to landing, when each branch is approved before the next arrives."""
    return statistics.median(gated_beforehand(tool, [branch]) for branch in branches)


@dataclass
class Row:
    title: str
    workload: Workload
    contenders: list[type[Tool]]
    measure: Callable[[Tool, list[Branch]], float] = burst


def rows() -> dict[str, Row]:
    waits = Workload("sleep 1 && test ! -e red", 5, projects.tiny)
    parallel = replace(waits, settings="slots = 4", step="parallel = true")
    rust = Workload("cargo test --quiet --offline", 5, projects.rust, sources=projects.RUST_SOURCES, caches=["target"])
    python = Workload("python -m pytest -q tests", 5, projects.python, sources=projects.PYTHON_SOURCES)
    ours, worktrunk, batch, reuse = tools.Esclusa, tools.Worktrunk, tools.MergetrainBatch, tools.MergetrainReuse
    each: list[type[Tool]] = [worktrunk, tools.Selfci, tools.ClaudeCodeMergeQueue]
    ordered = tools.MergetrainOrdered
    return {
        "ahead": Row("5 green, gated beforehand: approval to landed", waits, [ours, reuse], gated_beforehand),
        "parallel": Row("5 green, a 1 s parallel step, 4 slots", parallel, [ours, *each, ordered]),
        "red": Row("20 with 2 red", replace(parallel, branches=20, red=frozenset({5, 14})), [ours, *each, batch]),
        "together": Row("5 green, together", waits, [tools.EsclusaTogether, batch]),
        "tiny": Row("20 landings, gate `true`", Workload("true", 20, projects.tiny), [ours, *each, ordered]),
        "large": Row("5 landings among 50,000 files", Workload("true", 5, projects.large), [ours, worktrunk]),
        "least": Row("1 branch, one unmarked 1 s script, approved at once", replace(waits, branches=1), [ours, *each]),
        "rust": Row("Rust workspace, 5 at once", rust, [ours, worktrunk, tools.Selfci]),
        "rust-spread": Row(
            "Rust workspace, spread out: approval to landed", rust, [ours, worktrunk, reuse], spread_out
        ),
        "python": Row("Python project, 5 at once", python, [ours, worktrunk, tools.Selfci]),
        "python-spread": Row("Python, spread out: approval to landed", python, [ours, worktrunk, reuse], spread_out),
        "ci": Row("32 green, a 5 s CI check", Workload("", 32, projects.tiny), [ci.SixteenAtOnce, ci.OneAtATime]),
    }


def one_round(tool: Tool, measure: Callable[[Tool, list[Branch]], float], count: int) -> float:
    branches = tool.arena.make_branches(tool.stage(), count)
    # git distrusts files from the second of its last index write, and would read them all again for every tool.
    time.sleep(1.1)
    for branch in branches:
        tool.warm(branch)
        tool.arena.git("status", cwd=branch.folder)
    os.sync()
    seconds = measure(tool, branches)
    tool.settle()
    tool.verify(branches)
    return seconds


def race(row: Row, runs: int, scratch: Path, path: str) -> None:
    racers = [kind(Arena(scratch / str(index), row.workload, path)) for index, kind in enumerate(row.contenders)]
    try:
        for tool in racers:
            # One landing that is not timed makes slots and workspaces.
            one_round(tool, gated_beforehand, 1)
        rounds = [[one_round(tool, row.measure, row.workload.branches) for tool in racers] for _ in range(runs)]
    finally:
        for tool in racers:
            tool.stop()
    ours = statistics.median(times[0] for times in rounds)
    for tool, times in zip(racers, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"  {tool.name:<26} {median:8.3f} s  ({min(times):.3f} to {max(times):.3f})   {median / ours:.2f}x")


def main() -> None:
    known = rows()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {' '.join(known)} scale screen (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="timed runs for each tool")
    parser.add_argument("--peers", type=Path, default=ROOT / "target/peers", help="where the peers are installed")
    parser.add_argument("--binary", type=Path, help="an esclusa to time (default: build the release binary)")
    options = parser.parse_args()
    if not options.binary:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    binary = (options.binary or ROOT / "target/release/esclusa").resolve()
    path = ":".join(map(str, [binary.parent, *tools.install_peers(options.peers.resolve()), os.environ["PATH"]]))
    load = Workload("true", 1, projects.tiny)
    for name in options.rows or [*known, "scale", "screen"]:
        with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
            if name == "scale":
                print(f"scale: {scale.OPEN:,} open and {scale.ENDED:,} ended proposals", flush=True)
                scale.measure(*(tools.Esclusa(Arena(Path(scratch, size), load, path)) for size in ("empty", "full")))
            elif name == "screen":
                print("screen: esclusa ui at 160x50", flush=True)
                screen.measure(tools.Esclusa(Arena(Path(scratch), load, path)))
            else:
                print(f"{name}: {known[name].title}", flush=True)
                race(known[name], options.runs, Path(scratch), path)


if __name__ == "__main__":
    main()
