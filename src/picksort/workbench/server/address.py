"""The server's address, taken before anything slow is loaded, and opening it in a browser."""

import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from picksort.core.errors import PicksortError

USUAL_PORT = 8765


@dataclass(frozen=True)
class Address:
    """A socket that listens on loopback, so that early requests wait for the server, and the token."""

    listener: socket.socket
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    @property
    def port(self) -> int:
        """The port that was given or found."""
        return self.listener.getsockname()[1]

    @property
    def url(self) -> str:
        """The page's address."""
        return f"http://127.0.0.1:{self.port}/{self.token}/"


def listen(port: int | None) -> Address:
    """Take a port. With 0, any free one; with None, the usual one or, if that is taken, any."""
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        reason = os.strerror(error.errno or 0)
        raise PicksortError(f"Port {port} cannot be used: {reason}. `port=0` takes any free one.") from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Address(listener)


def has_browser() -> bool:
    """Whether a graphical browser could start. Without a screen, a text browser would take over the terminal."""
    return sys.platform != "linux" or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )


@contextmanager
def shown_in_browser(url: str, folder: Path | None) -> Iterator[None]:
    """Open the page through a private file in ``folder``, since other users can read a command's arguments.

    With None the file goes in the temporary folder, which some sandboxed browsers cannot see.
    """
    for left in folder.glob("open-*.html") if folder else ():  # By a server that was killed.
        left.unlink()
    with NamedTemporaryFile("w", dir=folder, prefix="open-", suffix=".html", delete=False) as file:
        file.write(
            f'<!doctype html><meta http-equiv="refresh" content="0;url={url}"><a href="{url}">picksort</a>'
        )
    threading.Thread(target=webbrowser.open, args=(Path(file.name).as_uri(),), daemon=True).start()
    try:
        yield
    finally:
        Path(file.name).unlink(missing_ok=True)
