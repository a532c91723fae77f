"""Opens the socket of a worker's probes or of the map."""

import errno
import socket

from stream_miner.errors import InputError


def listen(host: str, port: int | None, default_port: int, settings: str) -> socket.socket:
    """With no `port` it takes the default one, or any if that is in use. `settings` names them for an error."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, default_port if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(f"cannot listen on {host}: {error.strerror}; check {settings}") from None
        if port is None:
            return listen(host, 0, default_port, settings)
        raise InputError(f"port {port} is in use; check {settings}, or leave the port out") from None
