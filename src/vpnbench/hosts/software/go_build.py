"""Build a pinned Go program on the controller, for any node. Nothing is installed on the system."""

import fcntl
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from vpnbench.errors import RefusalError
from vpnbench.hosts.software.programs import Program, cache_folder
from vpnbench.hosts.software.tools import locate_here
from vpnbench.model.units import version_numbers
from vpnbench.nodes.node import echo

# Any Go from 1.21 on fetches a newer one by itself, and checks it against Go's checksum database.
_FIRST_TO_FETCH, _NEWER_GO = (1, 21), "go1.27.3"
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "armv6l": "arm", "i686": "386"}
_CHECKSUM_DATABASE = "sum.golang.org"
_TIMEOUT_S = 3600


def build(program: Program, architecture: str) -> None:
    with _workshop() as work:
        if (file := program.file(architecture)).exists():
            return
        go = _Go(work, program.least_go)
        source = _checked_source(program, go, work)
        tags = go("run", *program.tags_from, folder=source).strip() if program.tags_from else ""
        stamps = (f"-X {name}={program.version.removeprefix('v')}" for name in program.stamps)
        target = {"GOOS": "linux", "GOARCH": _GO_ARCHITECTURES.get(architecture, architecture)}
        options = ("-tags", tags, "-ldflags", " ".join(("-s", "-w", *stamps)), "-o", str(work / "built"))
        go("build", *options, program.package, folder=source, variables=target)
        file.parent.mkdir(parents=True, exist_ok=True)
        (work / "built").rename(file)


@contextmanager
def _workshop() -> Iterator[Path]:
    """One build at a time. Its sources and Go's caches take far more room than the program, and go."""
    work = cache_folder() / "building"
    work.parent.mkdir(parents=True, exist_ok=True)
    with work.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _remove(work)
        work.mkdir()
        try:
            yield work
        finally:
            _remove(work)


def _remove(work: Path) -> None:
    if work.exists():
        # Go keeps a toolchain that it fetched read-only, whatever its flags say.
        _run("chmod", "-R", "u+w", str(work), folder=work.parent)
        shutil.rmtree(work)


def _checked_source(program: Program, go: "_Go", work: Path) -> Path:
    name = f"{program.module}@{program.version}"
    module = json.loads(go("mod", "download", "-json", name, folder=work))
    if module["Sum"] != program.checksum:
        raise RefusalError(f"{name} came with the checksum {module['Sum']}, and not {program.checksum}")
    source = work / "source"
    shutil.copytree(module["Dir"], source, copy_function=shutil.copyfile)
    # Go keeps its modules read-only.
    _run("chmod", "-R", "u+w", str(source), folder=work)
    for file in program.added_files:
        shutil.copy(file, source / program.package)
    return source


class _Go:
    def __init__(self, work: Path, least: tuple[int, ...]) -> None:
        self._path = locate_here("go") or locate_here("/usr/local/go/bin/go") or ""
        # A user who has named caches for Go keeps them.
        self._variables = {
            "GOPATH": str(work / "go"),
            "GOCACHE": os.environ.get("GOCACHE") or str(work / "cache"),
            "GOTMPDIR": str(work),
            "GOFLAGS": "-modcacherw -trimpath -buildvcs=false",
            "GOTOOLCHAIN": "local",
            "GOWORK": "off",
            "GOROOT": "",
            "CGO_ENABLED": "0",
        }
        if not self._path or self._version(work) < _FIRST_TO_FETCH:
            self._path = _distributions_go(work / "apt")
        if self._version(work) < least:
            self._variables["GOTOOLCHAIN"] = _NEWER_GO
            # Fedora turns the database off, and Go then refuses to fetch a toolchain.
            if self("env", "GOSUMDB", folder=work, variables={"GOTOOLCHAIN": "local"}).strip() == "off":
                self._variables["GOSUMDB"] = _CHECKSUM_DATABASE

    def _version(self, work: Path) -> tuple[int, ...]:
        return version_numbers(re.sub(r".*?go(?=\d)|\s.*", "", self("version", folder=work), flags=re.DOTALL))

    def __call__(self, *arguments: str, folder: Path, variables: Mapping[str, str] = {}) -> str:
        return _run(self._path, *arguments, folder=folder, variables={**self._variables, **variables})


def _distributions_go(folder: Path) -> str:
    """Unpack the newest that apt can get, from the backports too. apt checks its signature."""
    if not locate_here("apt-get"):
        raise RefusalError("this machine has no Go 1.21 or later, as from `dnf install golang` or go.dev")
    for part in ("lists/partial", "cache/archives/partial"):
        (folder / part).mkdir(parents=True)
    own = [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/cache", "-oDebug::NoLocking=1"]
    # The system's hooks would update the system's own indexes.
    hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
    (folder / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in hooks))
    own += ["-c", str(folder / "apt.conf")]

    def apt(command: str, *arguments: str) -> str:
        return _run(command, *own, *arguments, folder=folder)

    def newest() -> str:
        minors = re.findall(r"^golang-1\.(\d+)-go$", apt("apt-cache", "pkgnames", "golang-1."), re.MULTILINE)
        return f"1.{max(map(int, minors), default=0)}"

    apt("apt-get", "update")
    if version_numbers(newest()) < _FIRST_TO_FETCH:
        listed = apt("apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)", "Label: Debian")
        if mirror := re.search(r"^\S+ [a-z]+$", listed, re.MULTILINE):
            (folder / "backports.list").write_text(f"deb {mirror[0]}-backports main\n")
            own += [f"-oDir::Etc::SourceList={folder}/backports.list", "-oDir::Etc::SourceParts=-"]
            apt("apt-get", "update")
    if version_numbers(series := newest()) < _FIRST_TO_FETCH:
        raise RefusalError("this machine has no Go 1.21 or later, and apt finds none; go.dev has it")
    apt("apt-get", "download", f"golang-{series}-go", f"golang-{series}-src")
    for package in folder.glob("*.deb"):
        _run("dpkg", "--extract", str(package), str(folder), folder=folder)
    return str(folder / f"usr/lib/go-{series}/bin/go")


def _run(*argv: str, folder: Path, variables: Mapping[str, str] = {}) -> str:
    echo("controller", argv)
    what = " ".join([Path(argv[0]).name, *(word for word in argv[1:] if word.isalpha())])
    try:
        done = subprocess.run(
            argv,
            cwd=folder,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RefusalError(f"`{what}` did not finish in {_TIMEOUT_S} s") from None
    if done.returncode:
        # `go mod download -json` puts its error into its answer.
        said = re.search(r'"Error": "(.*)"', done.stdout)
        lines = [said[1]] if said else done.stderr.strip().splitlines()[-2:]
        raise RefusalError(f"`{what}` failed: {' | '.join(lines)[-400:]}")
    return done.stdout
