"""The projects that the tools land branches on. The published ones are downloaded, never kept here."""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

CRATES = {"semver": "1.0.26", "strsim": "0.11.1", "shlex": "1.3.0", "fnv": "1.0.7"}
RUST_SOURCES = ["semver/src/eval.rs", "strsim/src/lib.rs", "shlex/src/bytes.rs", "fnv/lib.rs", "semver/src/parse.rs"]
PYTHON_PROJECT = "boltons==25.0.0"
PYTHON_SOURCES = [f"boltons/{name}utils.py" for name in ("str", "iter", "dict", "time", "math")]


def tiny(repo: Path) -> None:
    (repo / "README").write_text("A tiny repository.\n")


def large(repo: Path) -> None:
    for folder in range(500):
        path = repo / f"part{folder // 25}/module{folder}"
        path.mkdir(parents=True)
        for file in range(100):
            (path / f"file{file}.txt").write_text(f"{folder} {file}\n")


def rust(repo: Path) -> None:
    """A workspace of published crates, with their own tests."""
    with tempfile.TemporaryDirectory() as scratch:
        wanted = "".join(f'{name} = "={version}"\n' for name, version in CRATES.items())
        manifest = f'[package]\nname = "wanted"\nedition = "2021"\n[lib]\npath = "lib.rs"\n[dependencies]\n{wanted}'
        Path(scratch, "Cargo.toml").write_text(manifest)
        listed = subprocess.run(
            ["cargo", "metadata", "--format-version=1"], cwd=scratch, check=True, capture_output=True
        )
    for package in json.loads(listed.stdout)["packages"]:
        if package["name"] in CRATES:
            shutil.copytree(Path(package["manifest_path"]).parent, repo / package["name"])
    (repo / "Cargo.toml").write_text(f'[workspace]\nresolver = "2"\nmembers = {json.dumps(list(CRATES))}\n')
    (repo / ".gitignore").write_text("target/\n")
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=repo, check=True)


def python(repo: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        download = ["download", "--quiet", "--no-deps", "--no-binary", PYTHON_PROJECT.split("=")[0], "--dest", scratch]
        subprocess.run([sys.executable, "-m", "pip", *download, PYTHON_PROJECT], check=True)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(Path(scratch, "source"), filter="data")
        shutil.copytree(next(Path(scratch, "source").iterdir()), repo, dirs_exist_ok=True)
    (repo / ".gitignore").write_text("__pycache__/\n.pytest_cache/\n")
