"""Workloads through loopback relays that delay and throttle, beside the compiler's prediction."""

import contextlib
import pathlib
import queue
import re
import socket
import tempfile
import threading
import time

import numpy as np
from timing import PRECISIONS, measure, print_header, print_row
from workloads import WORKLOADS

import pymoose as pm

LINKS = pm.Links(latency_ms=20, megabits_per_second=100)


def forward(source: socket.socket, target: socket.socket) -> None:
    under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while True:
                arrival, piece = under_way.get()
                time.sleep(max(arrival - time.monotonic(), 0))
                if not piece:
                    return target.shutdown(socket.SHUT_WR)
                target.sendall(piece)

    threading.Thread(target=deliver, daemon=True).start()
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    free = 0.0
    with contextlib.suppress(OSError):
        while piece := source.recv(1 << 14):
            free = max(free, time.monotonic()) + len(piece) * 8 / (LINKS.megabits_per_second * 1e6)
            under_way.put((free + LINKS.latency_ms / 1e3, piece))
    under_way.put((free, b""))


def relay_to(endpoint: str) -> str:
    """Returns where to dial instead. The relay lasts as long as this process."""
    server = socket.create_server(("127.0.0.1", 0))

    def serve() -> None:
        while True:
            near = server.accept()[0]
            far = socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])))
            for ends in [(near, far), (far, near)]:
                threading.Thread(target=forward, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    return f"127.0.0.1:{server.getsockname()[1]}"


def compare() -> None:
    print_header("Workload", "Precision", "Predicted s", "Measured s", "Ratio", "Without `[links]`")
    for precision, dtype in PRECISIONS.items():
        for name, runs in {"mlp": 5, "sigmoid": 5, "logreg128": 1}.items():
            workload = WORKLOADS[name](1)
            # From files, since arguments would come through the relays too, and hold up the others.
            computation = workload.computation(dtype, from_files=True)
            with tempfile.TemporaryDirectory() as root:
                folders = {host.name: pathlib.Path(root, host.name) for host in workload.holders()}
                for (key, x), host in zip(
                    workload.inputs(dtype).items(), workload.holders(), strict=True
                ):
                    folders[host.name].mkdir(exist_ok=True)
                    np.save(folders[host.name] / key, x)
                with pm.local_cluster(storage=folders) as cluster:
                    cluster.approve(computation)
                    relays = {role: relay_to(at) for role, at in cluster.endpoints.items()}
                    runtime = pm.GrpcMooseRuntime(relays, cluster.certs, "coordinator")
                    unstated = measure(runtime, workload, dtype, runs, computation)
                    runtime.links = LINKS
                    stated = measure(runtime, workload, dtype, runs, computation)
                    with cluster.session_file.open("a") as session:
                        print(
                            "[links]",
                            *(f"{k} = {v}" for k, v in LINKS._asdict().items()),
                            sep="\n",
                            file=session,
                        )
                    storage = [f"--storage={role}={folder}" for role, folder in folders.items()]
                    report = computation.command(
                        "explain", f"--session={cluster.session_file}", *storage
                    )
            predicted = float(re.findall(r"its messages take (\S+) s", report)[0])
            print_row(
                name,
                precision,
                predicted,
                stated.seconds,
                stated.seconds / predicted,
                unstated.seconds,
            )
