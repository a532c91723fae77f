"""The page, as one file with its scripts and styles inside. The server sends it, and a report adds the data to it."""

import base64
import hashlib
import html
import re
import zlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import NamedTuple

from stream_miner.errors import InputError, ServiceError
from stream_miner.web.board import Board, Cursor
from stream_miner.write.files import replacing

_STATIC = Path(__file__).with_name("static")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_TILES = re.compile(r"(https?://[\w.-]+(?::\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+", re.ASCII)


@dataclass(frozen=True)
class Basemap:
    """Raster tiles, which are asked for only once the viewer switches them on."""

    url: str
    origin: str
    credit: str

    @classmethod
    def of(cls, url: str | None = None, credit: str | None = None) -> Basemap:
        if not (match := _TILES.fullmatch(url or _OPENSTREETMAP)):
            raise InputError("--basemap must be a URL such as https://tiles.example.org/{z}/{x}/{y}.png")
        return cls(match[0], match[1], credit or (f"Tiles from {match[1]}" if url else "© OpenStreetMap contributors"))


class Page(NamedTuple):
    html: bytes
    policy: str
    """Its Content-Security-Policy: only its own scripts and styles run, and it connects to nothing else."""


def build_page(title: str, basemap: Basemap, recording: str = "") -> Page:
    library, app = _maplibre("maplibre-gl.js"), _bundle("main.js", set())
    style = _maplibre("maplibre-gl.css") + _read(_STATIC / "style.css")
    sources = basemap.origin if recording else f"'self' {basemap.origin}"
    policy = (
        f"default-src 'none'; script-src {_hash(library)} {_hash(app)}; style-src {_hash(style)}; worker-src blob:; "
        f"img-src data: blob: {basemap.origin}; connect-src {sources}; "
        "base-uri 'none'; form-action 'none'"
    )
    texts = {"title": title, "policy": policy, "basemap": basemap.url, "credit": basemap.credit}
    page = Template(_read(_STATIC / "index.html")).substitute(
        {name: html.escape(text) for name, text in texts.items()},
        style=style,
        library=library,
        app=app,
        recording=recording,
    )
    return Page(page.encode(errors="replace"), policy)


def write_report(board: Board, path: Path) -> None:
    """The messages go in as gzip in base64, which is small, and in which no text from the data can be markup."""
    packer, packed = zlib.compressobj(wbits=31), bytearray()
    for message in board.news(Cursor(), present_first=False):
        for piece in [*message, b"\n"]:
            packed += packer.compress(piece)
    page = build_page(board.title, Basemap.of(), base64.b64encode(packed + packer.flush()).decode())
    with replacing(path) as file:
        file.write(page.html)


def _bundle(name: str, done: set[str]) -> str:
    """A module after those that it imports, as one script: a file that is opened from disk cannot import."""
    if name in done:
        return ""
    done.add(name)
    source = _read(_STATIC / name)
    imported = "".join(_bundle(other, done) for other in _IMPORT.findall(source))
    return imported + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)


def _maplibre(name: str) -> str:
    """From the files of the `maplibre` package, which is slow to import and has nothing else that we need."""
    spec = find_spec("maplibre")
    path = Path(spec.origin).with_name("srcjs") / name if spec and spec.origin else None
    if not (path and path.is_file()):
        raise ServiceError(f"the map needs {name} from the maplibre package; run `pip install 'maplibre>=0.3.6,<0.4'`")
    return re.sub(r"^//# sourceMappingURL=.*$", "", _read(path), flags=re.MULTILINE)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
