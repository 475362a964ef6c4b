"""Real workers on this machine, for trying out what will later run on several."""

import contextlib
import os
import pathlib
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping

from pymoose import _commands
from pymoose.computation.computation import Inspectable
from pymoose.computation.placements import HostPlacement, role_name
from pymoose.runtime import GrpcMooseRuntime, Path

_CLIENT = "coordinator"
_START_SECONDS = 30

# Becomes the worker, and ends it once standard input closes, which it does however Python ends.
_ON_A_LEASH = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@" 3<&-'


class LocalCluster(GrpcMooseRuntime):
    """What `local_cluster` yields: a runtime, with the files that the `moose` command needs."""

    def __init__(self, folder: pathlib.Path, endpoints: dict[str, str], owners: list[str]) -> None:
        self.certs = folder / "certs"
        self.session_file = folder / "cluster.toml"
        self._folder = folder
        self._owners = owners
        _commands.write_session(self.session_file, endpoints)
        super().__init__(endpoints, self.certs, _CLIENT)

    def approve(
        self,
        computation: Inspectable,
        *hosts: str | HostPlacement,
        allow: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        """Does what each host's owner would do with `moose approve`; without hosts, all of them.

        A worker lets a program use its storage only after that. `allow` lists the values that an
        argument may have which names a file or columns.
        """
        traced = computation.traced()
        with traced.locating():
            involved = [role for role in self._owners if role in traced.program.roles]
        terms = [f"--session={self.session_file}", f"--guard={self.guard}"]
        for name, values in (allow or {}).items():
            terms += [
                f"--allow={name}={v}" for v in ([values] if isinstance(values, str) else values)
            ]
        for role in list(map(role_name, hosts)) or involved:
            if role not in self._owners:
                raise ValueError(f"{role!r} has no storage, so it has nothing to approve")
            traced.command(
                "approve", *terms, f"--as={role}", f"--state={_state(self._folder, role)}"
            )

    def log(self, host: str | HostPlacement) -> str:
        """What the worker has logged. An error's private details appear only here."""
        return _log(self._folder, role_name(host)).read_text()


@contextlib.contextmanager
def local_cluster(
    hosts: Iterable[str | HostPlacement] = ("alice", "bob", "carole"),
    storage: Mapping[str, Path] | None = None,
) -> Iterator[LocalCluster]:
    """Starts one `moose-worker` for each host, on loopback and with fresh certificates.

    `storage` gives a host the folder that it loads from and saves to.
    """
    roles = list(map(role_name, hosts))
    folders = {role_name(host): os.path.abspath(path) for host, path in (storage or {}).items()}
    if strangers := [role for role in folders if role not in roles]:
        raise ValueError(f"there is storage for {strangers}, but the hosts are {roles}")
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moose-")))
        _commands.moose("certs", "init", "certs", "--", *roles, _CLIENT, folder=folder)
        workers = {
            role: stack.enter_context(_start(folder, role, folders.get(role))) for role in roles
        }
        endpoints = {role: _await_endpoint(folder, role, workers[role]) for role in roles}
        yield LocalCluster(folder, endpoints, list(folders))


def _log(folder: pathlib.Path, role: str) -> pathlib.Path:
    return folder / f"{role}.log"


def _state(folder: pathlib.Path, role: str) -> pathlib.Path:
    return folder / f"{role}.state"


def _start(folder: pathlib.Path, role: str, storage: str | None) -> subprocess.Popen[bytes]:
    """Leaving the result's context closes its input, and waits for it."""
    flags = [f"--identity={role}", "--listen=127.0.0.1", "--port=0", "--certs=certs"]
    flags.append(f"--choreographer={_CLIENT}")
    if storage is not None:
        flags += [f"--storage={storage}", f"--state={_state(folder, role)}"]
    with _log(folder, role).open("wb") as log:
        # In a session of its own, so that Ctrl-C stops a run and not the workers.
        return subprocess.Popen(
            ["/bin/sh", "-c", _ON_A_LEASH, "sh", _commands.WORKER, *flags],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name != "SESSIONS"},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _await_endpoint(folder: pathlib.Path, role: str, worker: subprocess.Popen[bytes]) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        gave_up = worker.poll() is not None or time.monotonic() > deadline
        log = _log(folder, role).read_text()
        if found := re.search(r"listening on (\S+) ", log):
            return found[1]
        if gave_up:
            raise RuntimeError(f"the worker of {role!r} did not start: {log.strip()}")
        time.sleep(0.005)
