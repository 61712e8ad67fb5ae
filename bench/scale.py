"""Times commands on an empty queue, and on one with 1,000 open and 100,000 ended proposals."""

import io
import json
import os
import random
import statistics
import subprocess
import threading
import time
from collections import defaultdict
from pathlib import Path

from arena import Arena
from tools import Esclusa

OPEN, ENDED, SAMPLES = 1_000, 100_000, 31
HOOKS = ("session-start", "before-shell", "stop")


def add_ended(arena: Arena) -> None:
    """Writes an archive from one real record. Its index has the real size, with keys that nothing looks up."""
    state = arena.repo / ".git/esclusa"
    header, record = (json.loads(line) for line in (state / "queue.jsonl").read_text().splitlines()[:2])
    index = defaultdict(list)
    keys = random.Random(1)
    for number in range(2, ENDED + 2):
        folder = state / f"ended/{number // 1000}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.json").write_text(json.dumps({"format": 1, **record, "id": number}))
        for key in (keys.randbytes(8).hex(), keys.randbytes(8).hex()):
            index[key[:2]].append(f"{key} {number}\n")
    (state / "ended/index").mkdir()
    for name, lines in index.items():
        (state / "ended/index" / name).write_text("".join(lines))
    header["queue"]["last_id"] = ENDED + 1
    (state / "queue.jsonl").write_text(f"{json.dumps(header)}\n{json.dumps(record)}\n")


def add_open(arena: Arena) -> None:
    commits = "".join(
        f"commit refs/heads/open/{number}\ncommitter Bench <bench@example.com> 1700000000 +0000\ndata 4\nOpen\n"
        f"from refs/heads/stage^0\nM 100644 inline open/{number}\ndata 0\n\n"
        for number in range(OPEN)
    )
    (arena.root / "commits").write_text(commits)
    arena.run("sh", "-c", "git fast-import --quiet < ../commits")
    arena.run("esclusa", "pause", typed="")
    for number in range(OPEN):
        arena.run("esclusa", "propose", f"open/{number}")
    arena.run("esclusa", "resume", typed="")


def timed(arena: Arena, *command: str, cwd: Path | None = None) -> float:
    started = time.perf_counter()
    arena.run(*command, cwd=cwd)
    return (time.perf_counter() - started) * 1000


def hook(arena: Arena, event: str, folder: Path) -> float:
    call = {"cwd": str(folder), "session_id": "1", "tool_name": "Bash", "tool_input": {"command": "git commit -m x"}}
    started = time.perf_counter()
    command = ["esclusa", "hook", "claude", event]
    subprocess.run(command, input=json.dumps(call).encode(), cwd=folder, env=arena.env, capture_output=True, check=True)
    return (time.perf_counter() - started) * 1000


def mcp_status(arena: Arena) -> list[float]:
    """Calls of the `status` tool, in one server."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        ["esclusa", "mcp"], cwd=arena.repo, env=arena.env, stdin=pipe, stdout=pipe, bufsize=0
    ) as server:
        assert server.stdin and server.stdout
        requests, replies = server.stdin, io.BufferedReader(io.FileIO(server.stdout.fileno(), closefd=False))

        def call(method: str, params: object) -> float:
            started = time.perf_counter()
            requests.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
            reply = replies.readline()
            millis = (time.perf_counter() - started) * 1000
            if json.loads(reply)["result"].get("isError"):
                raise RuntimeError(reply)
            return millis

        client = {"name": "bench", "version": "1"}
        call("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        requests.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        return [
            call("tools/call", {"name": "status", "arguments": {"worktree": str(arena.repo)}}) for _ in range(SAMPLES)
        ]


def many_worktrees(tool: Esclusa) -> float:
    """`status` with 50 worktrees that each have an uncommitted edit, ten of them to one file."""
    for index, branch in enumerate(tool.arena.make_branches(tool.stage(), 50)):
        (branch.folder / ("README" if index < 10 else branch.file)).write_text(f"{index}\n")
    return statistics.median(timed(tool.arena, "esclusa", "status") for _ in range(SAMPLES))


def peak_memory(tool: Esclusa) -> float:
    """The conductor's peak resident memory in MB, while it lands 100 of the open proposals. Linux only."""
    arena = tool.arena
    ids = [str(proposal["id"]) for proposal in json.loads(arena.run("esclusa", "status", "--json"))["proposals"][:100]]
    arena.run("esclusa", "approve", "--yes", "--no-wait", *ids, typed="")
    pid = json.loads(arena.run("esclusa", "status", "--json"))["conductor"]["pid"]
    waiter = threading.Thread(target=tool.settle)
    waiter.start()
    peak = 0
    while waiter.is_alive():
        try:
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        except OSError:
            break
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        time.sleep(0.02)
    waiter.join()
    return peak / 1024


def measure(empty: Esclusa, full: Esclusa) -> None:
    for tool in (empty, full):
        branches = tool.arena.make_branches(tool.stage(), 1)
        tool.submit(branches[0])
        tool.land(branches)
        tool.settle()
    add_ended(full.arena)
    add_open(full.arena)
    full.settle()
    os.sync()
    times: dict[tuple[str, Esclusa], list[float]] = defaultdict(list)
    for _ in range(SAMPLES):
        for tool in (empty, full):
            arena = tool.arena
            branch = arena.make_branches(tool.stage(), 1)[0]
            times["status", tool].append(timed(arena, "esclusa", "status"))
            times["history", tool].append(timed(arena, "esclusa", "history"))
            times["stats", tool].append(timed(arena, "esclusa", "stats"))
            times["check", tool].append(timed(arena, "esclusa", "check", cwd=branch.folder))
            tool.settle()
            times["propose", tool].append(timed(arena, "esclusa", "propose", cwd=branch.folder))
            tool.settle()
            times["show", tool].append(timed(arena, "esclusa", "show", branch.name))
            for event in HOOKS:
                times[f"hook {event}", tool].append(hook(arena, event, branch.folder))
            arena.run("esclusa", "withdraw", branch.name)
            tool.settle()
    for tool in (empty, full):
        times["MCP status", tool] = mcp_status(tool.arena)
    for command in dict.fromkeys(command for command, _ in times):
        small, big = (statistics.median(times[command, tool]) for tool in (empty, full))
        print(f"  {command:<26} {big:8.1f} ms, against {small:.1f} ms on an empty queue   {big / small:.2f}x")
    print(f"  {'conductor':<26} {peak_memory(full):8.1f} MB at its peak")
    print(f"  {'status, 50 worktrees':<26} {many_worktrees(empty):8.1f} ms")
