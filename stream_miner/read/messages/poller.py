"""Asks an HTTP server for a feed, politely, and without giving its secrets away.

A key may be in a header, or anywhere in the URL after the host. So messages name only the host, and never quote an
exception of the HTTP client or anything that the server said, either of which may repeat the request.
"""

import os
import random
import re
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from urllib.parse import unquote_plus

import aiohttp
from yarl import URL

from stream_miner.errors import InputError
from stream_miner.read.messages.limits import MAX_MESSAGE_BYTES

TIMEOUT_S = 30.0
MAX_REDIRECTS = 5
MAX_BACK_OFF_S, MAX_RETRY_AFTER_S = 300.0, 3600.0

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([\t -~]*?)[ \t]*", re.ASCII)
_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING = (408, 425, 429)
"""The statuses under 500 that are no fault of the request."""
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_SHORTEST_KEY = 8


class PollError(Exception):
    """`lasting` says that asking again is unlikely to help."""

    def __init__(self, problem: str, *, lasting: bool = False, retry_after_s: float = 0) -> None:
        super().__init__(problem)
        self.lasting = lasting
        self.retry_after_s = retry_after_s


class Address:
    """A feed's URL and headers. It prints as its host.

    >>> Address("https://user:password@example.org/vehicles?key=secret", ["X-Key: secret"])
    https://example.org
    """

    def __init__(self, url: str, headers: Iterable[str]) -> None:
        if not (parsed := _http_url(url)):
            raise InputError("the feed's URL must begin with http:// or https:// and a host; `replay` reads files")
        self.url = parsed
        self.headers: dict[str, str] = {}
        for number, header in enumerate(headers, 1):
            if not (parts := _HEADER.fullmatch(header.strip())):
                raise InputError(f"header {number} is not 'Name: value' in ASCII")
            self.headers[parts[1].title()] = parts[2]
        if "Authorization" in self.headers and (parsed.user or parsed.password):
            raise InputError("give either a user in the URL or an Authorization header")

    def __repr__(self) -> str:
        return str(self.url.origin())

    def trusts(self, url: URL) -> bool:
        """The same server, or the same host reached by https instead of http."""
        own = self.url
        upgraded = (own.scheme, own.port, url.scheme, url.port) == ("http", 80, "https", 443)
        return url.host == own.host and (upgraded or (url.scheme, url.port) == (own.scheme, own.port))

    def shows_in(self, url: URL) -> bool:
        """Whether a URL repeats a part of the query or the password, or the value of a header."""
        keys = [*self.url.query.values(), self.url.password or ""]
        keys += [value.rpartition(" ")[2] for value in self.headers.values()]
        text = f"{url} {url.human_repr()} {unquote_plus(str(url))}"
        repeated = set(self.url.query.items()) & set(url.query.items())
        return bool(repeated) or any(len(key) >= _SHORTEST_KEY and key in text for key in keys)


def _http_url(text: str, base: URL | None = None) -> URL | None:
    try:
        url = base.join(URL(text)) if base else URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and url.port else None
    except ValueError:
        return None


class Poller:
    def __init__(self, address: Address, session: aiohttp.ClientSession) -> None:
        self._address = address
        self._session = session
        self._conditions: dict[str, str] = {}

    async def fetch(self) -> bytes | None:
        """The feed, or None if the server says that it has not changed."""
        try:
            return await self._follow(self._address.url)
        except TimeoutError:
            raise PollError(f"no whole answer in {TIMEOUT_S:g} s") from None
        except aiohttp.ClientSSLError:
            raise PollError("TLS failed; check the host's certificate", lasting=True) from None
        except aiohttp.ClientConnectorError as error:
            cause = os.strerror(error.errno) if (error.errno or 0) > 0 else "the host is unknown"  # type: ignore[arg-type]
            raise PollError(f"cannot connect: {cause}") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise PollError(f"the answer cannot be read ({type(error).__name__})") from None

    def forget(self) -> None:
        """The last answer was of no use, so ask for the next one in full."""
        self._conditions = {}

    async def _follow(self, url: URL) -> bytes | None:
        """aiohttp would follow a redirect to another host with every header but Authorization."""
        address = self._address
        for _ in range(MAX_REDIRECTS + 1):
            headers = self._conditions
            if address.trusts(url):
                headers = address.headers | headers
                url = url.with_user(address.url.user).with_password(address.url.password)
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                if response.status not in _REDIRECTS:
                    return await self._body(response)
                target = _http_url(response.headers.get("Location", ""), url.with_user(None))
            if not target or (url.scheme, target.scheme) == ("https", "http"):
                raise PollError("it redirects to an address that is not http(s), or from https to http", lasting=True)
            if not address.trusts(target) and address.shows_in(target):
                raise PollError(
                    "it redirects to another host with this URL's query or key; poll that host", lasting=True
                )
            url = target
        raise PollError(f"it redirects more than {MAX_REDIRECTS} times", lasting=True)

    async def _body(self, response: aiohttp.ClientResponse) -> bytes | None:
        status = response.status
        if status == 304 and self._conditions:
            return None
        if status != 200:
            cure = "; check the key in the URL or --header" if status in (401, 403) else ""
            raise PollError(
                f"HTTP {status} {responses.get(status, '')}".strip() + cure,
                lasting=status < 500 and status not in _PASSING and status != 204,
                retry_after_s=retry_after_s(response.headers.get("Retry-After", "")),
            )
        body = bytearray()
        async for chunk in response.content.iter_chunked(1 << 16):  # decompressed, which Content-Length does not count
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                raise PollError(f"the answer is over {MAX_MESSAGE_BYTES >> 20} MiB", lasting=True)
        given = {ask: response.headers.get(name, "") for name, ask in _CONDITIONS.items()}
        self._conditions = {ask: value for ask, value in given.items() if value and value.isascii()}
        return bytes(body)


@asynccontextmanager
async def polling(address: Address) -> AsyncIterator[Poller]:
    async with aiohttp.ClientSession(
        headers={"User-Agent": "stream-miner"},
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield Poller(address, session)


def retry_after_s(header: str) -> float:
    """It is either seconds or a date.

    >>> retry_after_s("120"), retry_after_s("Sun, 06 Nov 1994 08:49:37 GMT"), retry_after_s("soon")
    (120.0, 0.0, 0.0)
    """
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(int(header))
    except ValueError, OverflowError:
        return 0.0
    return min(max(seconds, 0.0), MAX_RETRY_AFTER_S)


def back_off_s(interval_s: float, failures: int, error: PollError) -> float:
    """The wait doubles with each failure in a row. Chance spreads out the clients that one outage hit together."""
    doubled_s = min(interval_s * 2.0 ** min(failures, 30), MAX_BACK_OFF_S) * random.uniform(0.75, 1)
    return max(interval_s, doubled_s, error.retry_after_s)
