"""Each tool, set up with its best settings, and how it lands branches."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from arena import Arena, Branch


def install_peers(folder: Path) -> list[Path]:
    """Installs what is missing, and returns the folders to put on the PATH."""
    cargo: list[str | Path] = ["cargo", "install", "--root", folder, "--locked"]
    pip = folder / "venv/bin/pip"
    steps: list[tuple[str, list[str | Path]]] = [
        ("venv", [sys.executable, "-m", "venv", folder / "venv"]),
        ("venv/bin/mergetrain", [pip, "install", "mergetrain==3.7.1"]),
        ("venv/bin/pytest", [pip, "install", "pytest<9"]),
        ("bin/wt", [*cargo, "worktrunk@0.67.0", "--no-default-features", "--features", "cli"]),
        ("bin/selfci", [*cargo, "selfci@0.5.0"]),
        ("node_modules", ["npm", "install", "--prefix", folder, "claude-code-merge-queue@0.5.4"]),
    ]
    for made, command in steps:
        if not (folder / made).exists():
            subprocess.run(command, check=True, stdout=sys.stderr)
    return [folder / "bin", folder / "venv/bin", folder / "node_modules/.bin"]


class Tool:
    """`submit` is what agents do, `prepare` what the tool may do before a person decides, and `land` the rest."""

    name = ""

    def __init__(self, arena: Arena) -> None:
        self.arena = arena
        self.gate = arena.workload.gate
        self.home: Path = arena.repo
        self.set_up()

    def set_up(self) -> None:
        raise NotImplementedError

    def warm(self, branch: Branch) -> None:
        pass

    def submit(self, branch: Branch) -> None:
        pass

    def prepare(self) -> None:
        pass

    def land(self, branches: list[Branch]) -> None:
        raise NotImplementedError

    def settle(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def stage(self) -> str:
        return self.arena.git("rev-parse", "refs/heads/stage", cwd=self.home)

    def begin(self, files: dict[str, str], remote: bool = False) -> None:
        self.arena.commit(files)
        self.arena.git("branch", "stage")
        self.arena.git("repack", "-adq")
        if remote:
            self.home = self.arena.add_origin()

    def verify(self, branches: list[Branch]) -> None:
        landed = set(self.arena.git("ls-tree", "--name-only", self.stage(), cwd=self.home).split("\n"))
        wrong = [branch.name for branch in branches if (branch.file in landed) == branch.is_red]
        if wrong:
            raise RuntimeError(f"{self.name} got these wrong: {wrong}")


class Esclusa(Tool):
    name = "esclusa"
    options: tuple[str, ...] = ()

    def set_up(self) -> None:
        load = self.arena.workload
        step = f'[[step]]\nname = "gate"\nrun = {json.dumps(self.gate)}\n{load.step}\n'
        self.begin({"esclusa.toml": f"{load.settings}\n{step}"})
        self.arena.run("esclusa", "init", typed="")

    def submit(self, branch: Branch) -> None:
        self.arena.run("esclusa", "propose", cwd=branch.folder)

    def prepare(self) -> None:
        self.settle()

    def land(self, branches: list[Branch]) -> None:
        self.arena.run("esclusa", "approve", "--all", "--yes", *self.options, ok=False, typed="")

    def settle(self) -> None:
        self.arena.run("esclusa", "wait", "--idle")


class EsclusaTogether(Esclusa):
    name = "esclusa --together"
    options = ("--together",)


class Worktrunk(Tool):
    name = "worktrunk"

    def set_up(self) -> None:
        self.begin({".config/wt.toml": f"[pre-merge]\ngate = {json.dumps(self.gate)}\n"})

    def warm(self, branch: Branch) -> None:
        """It gates in the agent's worktree, where the agent has built its own work already."""
        if self.arena.workload.caches:
            self.arena.run("bash", "-c", self.gate, cwd=branch.folder)

    def land(self, branches: list[Branch]) -> None:
        for branch in branches:
            self.arena.run("wt", "merge", "stage", "--yes", "--no-remove", cwd=branch.folder, ok=not branch.is_red)


class MergetrainBatch(Tool):
    name = "mergetrain, batch"
    settings = ""
    enqueue: tuple[str, ...] = ("--auto",)

    def set_up(self) -> None:
        config = (
            "version: 2\nproject: {name: bench}\ngit: {remote: origin, integration_branch: stage}\n"
            f"gates: [{{name: gate, run: {json.dumps(self.gate)}}}]\n{self.settings}\n"
        )
        if caches := self.arena.workload.caches:
            config += f"state: {{validation_workspace: {{mode: persistent, cache_key: a, cache_paths: {caches}}}}}\n"
        self.begin({".mergetrain.yaml": config, ".gitignore": "\n.mergetrain/\n"}, remote=True)

    def submit(self, branch: Branch) -> None:
        where: list[str | Path] = ["--branch", branch.name, "--worktree", branch.folder]
        self.arena.run("mergetrain", "enqueue", "--task", branch.file, *where, *self.enqueue)

    def land(self, branches: list[Branch]) -> None:
        last = [branch for branch in branches if not branch.is_red][-1]
        for _ in branches:
            self.arena.run("mergetrain", "daemon", "--once", ok=False)
            if self.arena.git("ls-tree", "refs/heads/stage", last.file, cwd=self.home):
                return


class MergetrainOrdered(MergetrainBatch):
    name = "mergetrain, ordered"
    settings = "queue: {processing: ordered}"


class MergetrainReuse(MergetrainBatch):
    name = "mergetrain, reuse"
    settings = "deploy: {reuse: {enabled: true}}"
    enqueue = ()

    def prepare(self) -> None:
        self.arena.run("mergetrain", "validate")

    def land(self, branches: list[Branch]) -> None:
        self.arena.run("mergetrain", "deploy", typed="y\n")


class Selfci(Tool):
    name = "selfci"

    def set_up(self) -> None:
        config = f"job: {{command: {json.dumps(self.gate)}}}\nmq: {{base-branch: stage, merge-mode: merge}}\n"
        self.begin({".config/selfci/ci.yaml": config})
        quiet = subprocess.DEVNULL
        self.daemon = subprocess.Popen(
            ["selfci", "mq", "start", "-f"], cwd=self.arena.repo, env=self.arena.env, stdout=quiet, stderr=quiet
        )
        while self.daemon.poll() is None and not self.arena.run("selfci", "mq", "pid", ok=False).strip().isdigit():
            time.sleep(0.05)
        self.runs: list[str] = []

    def submit(self, branch: Branch) -> None:
        self.runs.append(re.findall(r"\d+", self.arena.run("selfci", "mq", "add", branch.name))[-1])

    def land(self, branches: list[Branch]) -> None:
        self.arena.run("selfci", "mq", "wait", self.runs[-1], ok=False)

    def stop(self) -> None:
        self.daemon.terminate()
        self.daemon.wait()


class ClaudeCodeMergeQueue(Tool):
    name = "claude-code-merge-queue"

    def set_up(self) -> None:
        settings = {"integrationBranch": "stage", "checkCommand": self.gate, "symlinks": []}
        self.begin({f"{self.name}.config.mjs": f"export default {json.dumps(settings)};\n"}, remote=True)
        hook = self.arena.repo / ".git/hooks/pre-push"
        hook.write_text(f"#!/bin/sh\nexec {self.name} check-push\n")
        os.chmod(hook, 0o755)

    def land(self, branches: list[Branch]) -> None:
        for branch in branches:
            self.arena.run(self.name, "land", cwd=branch.folder, ok=not branch.is_red)
