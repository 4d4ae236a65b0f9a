"""Serving the page on this machine alone."""

import os
from pathlib import Path

import panel as pn

from explorer.dashboard.shell import FOLDER_VARIABLE
from explorer.dashboard.start_up import page

_ADDRESS = "127.0.0.1"


def serve(port: int, folder: Path | None = None) -> None:
    if not 0 < port < 2**16:
        raise ValueError(f"--port must be from 1 to 65535, not {port}.")
    if folder:
        if not folder.is_dir():
            raise ValueError(f"--folder: there is no folder {folder}.")
        os.environ[FOLDER_VARIABLE] = str(folder.resolve())
    try:
        server = pn.serve(
            {"app": page},
            address=_ADDRESS,
            port=port,
            websocket_origin=[f"{host}:{port}" for host in (_ADDRESS, "localhost")],
            title="Spike Explorer",
            show=False,
            start=False,
            verbose=False,
            check_unused_sessions_milliseconds=1000,  # so that what a visitor held is freed soon after they leave
        )
    except OSError as error:
        raise ValueError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    server.start()
    print(f"Spike Explorer is at http://{_ADDRESS}:{port}/app (Ctrl-C stops it)", flush=True)
    server.io_loop.start()
