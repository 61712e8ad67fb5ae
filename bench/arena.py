"""A scratch repository with worktrees, in which one tool lands branches."""

import os
import pty
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Workload:
    """What every tool gets: the same project, gate and branches."""

    gate: str
    branches: int
    fill: Callable[[Path], object]
    red: frozenset[int] = frozenset()
    # Extra lines for esclusa.toml: before the step, and in it.
    settings: str = ""
    step: str = ""
    # Files that the branches append a line to, so that the gate has to rebuild.
    sources: list[str] = field(default_factory=list)
    # Build folders that a tool may keep between runs.
    caches: list[str] = field(default_factory=list)


class Arena:
    def __init__(self, root: Path, workload: Workload, path: str) -> None:
        self.root, self.workload = root, workload
        self.repo = root / "repo"
        self.repo.mkdir(parents=True)
        (root / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        self.env = {
            "HOME": str(root),
            "PATH": path,
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_RUNTIME_DIR": str(root),
            "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        }
        self.round = 0
        self.git("init", "--quiet", "--initial-branch=main")
        workload.fill(self.repo)

    def run(self, *command: str | Path, cwd: Path | None = None, ok: bool = True, typed: str | None = None) -> str:
        """With `typed`, the command's input is a terminal on which that was typed."""
        terminal = pty.openpty() if typed is not None else None
        if terminal and typed:
            os.write(terminal[0], typed.encode())
        stdin = terminal[1] if terminal else subprocess.DEVNULL
        done = subprocess.run(
            command, cwd=cwd or self.repo, env=self.env, stdin=stdin, capture_output=True, text=True, check=False
        )
        for end in terminal or ():
            os.close(end)
        if ok and done.returncode:
            raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}")
        return done.stdout

    def git(self, *arguments: str | Path, cwd: Path | None = None) -> str:
        return self.run("git", *arguments, cwd=cwd).strip()

    def commit(self, files: dict[str, str], cwd: Path | None = None) -> None:
        for name, content in files.items():
            path = (cwd or self.repo) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(content)
        self.git("add", "--all", cwd=cwd)
        self.git("commit", "--quiet", "-m", f"Add {next(iter(files))}", cwd=cwd)

    def add_origin(self) -> Path:
        origin = self.root / "origin.git"
        self.git("clone", "--quiet", "--bare", self.repo, origin)
        self.git("remote", "add", "origin", origin)
        self.git("fetch", "--quiet", "origin")
        return origin

    def make_branches(self, base: str, count: int) -> list["Branch"]:
        """Fresh branches from `base`, in worktrees that last from round to round as an agent's would."""
        self.round += 1
        branches = []
        for index in range(count):
            number = self.round * 100 + index
            name, folder = f"lane/{number}", self.root / f"repo-lane-{index + 1}"
            if (folder / ".git").exists():
                self.git("checkout", "--quiet", "--force", "--no-track", "-b", name, base, cwd=folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)
                self.git("worktree", "add", "--quiet", "--no-track", "-b", name, folder, base)
            is_red = index in self.workload.red
            files = {f"change-{number}": "", **({"red": ""} if is_red else {})}
            for source in self.workload.sources[index : index + 1]:
                is_rust = source.endswith(".rs")
                files[source] = f"\nconst _: u32 = {number};\n" if is_rust else f"\n_CHANGE = {number}\n"
            self.commit(files, cwd=folder)
            branches.append(Branch(name, folder, f"change-{number}", is_red))
        return branches


@dataclass
class Branch:
    name: str
    folder: Path
    file: str
    is_red: bool
