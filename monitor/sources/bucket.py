"""The source that is anything fsspec opens, such as a bucket. It is read like a folder."""

import glob
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar
from urllib.parse import urlsplit

from monitor import network
from monitor.config.reading import ReadOptions
from monitor.config.settings import ReadingConfig, SourceConfig
from monitor.errors import InputError
from monitor.sources.folders import choose_logs, probe_newest
from monitor.sources.protocol import (
    Diagnosis,
    Found,
    Part,
    PassingError,
    Request,
    UnreachableError,
    public_url,
    without_secrets,
)
from monitor.sources.tail import read_file
from monitor.text.hashing import digest_of
from monitor.text.times import parse_time
from monitor.text.wording import one_line

# The file systems' own time-outs and retries add up to many minutes, and some have none.
FIRST_SECONDS, LISTING_SECONDS, BLOCK_SECONDS = 30.0, 600.0, 120.0

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# Each file system has its own words for these.
_TIMES = ("LastModified", "mtime", "updated", "last_modified", "created")
_VERSIONS = ("ETag", "etag", "generation")
_WILD_PART = re.compile(r"(?s)[^/]*[*?[].*")
_IN_MEMORY = 2**24

T = TypeVar("T")


class Bucket:
    is_local = False

    def __init__(self, config: SourceConfig) -> None:
        self.config, self.address = config, public_url(config.path)
        self.scheme = config.path.partition("://")[0].rpartition("::")[2]
        self._is_silent = False

    def find(self) -> Found:
        with self.plain_errors(self.address, lasting=(FileNotFoundError, PermissionError)):
            system, root = self.within(FIRST_SECONDS, self._connect)
            listing = self.within(LISTING_SECONDS, lambda: list(self._listing(system, root)))
        listed = {PurePosixPath(key): (match, key, info) for match, key, info in listing}
        matches = {file: PurePosixPath(match) for file, (match, _, _) in listed.items()}
        return choose_logs(matches, lambda file: _Object(self, system, *listed[file][1:]))

    def _connect(self) -> tuple[Any, str]:
        """Return the file system and the path in it, once it has answered something small."""
        import fsspec

        # A process that stays must see new objects. In gcsfs a request would never end.
        limits = {"requests_timeout": BLOCK_SECONDS} if _EXTRAS.get(self.scheme) == "gcs" else {}
        system, root = fsspec.url_to_fs(self.config.path, use_listings_cache=False, **limits)
        with suppress(FileNotFoundError, PermissionError):  # answers too; the listing will judge
            system.info(_WILD_PART.sub("", root) if self._is_glob(root) else root)
        return system, root

    def _is_glob(self, root: str) -> bool:
        return glob.has_magic(root) and not self.scheme.startswith("http")

    def _listing(self, system: Any, root: str) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
        """Yield what the path matched, with the key and details of each object there."""
        is_glob = self._is_glob(root)
        matches = system.glob(root, detail=True) if is_glob else {root: system.info(root)}
        for match, info in sorted(matches.items()):
            if info["type"] == "file":
                yield match, match, info
                continue
            for key, inner in sorted(system.find(match, detail=True).items()):
                if key.rpartition("/")[2][:1] not in ("", "."):  # a folder's marker, or hidden
                    yield match, key, inner

    def probe(self, options: ReadOptions) -> Diagnosis:
        return probe_newest(self.address, self.find(), options)

    def within(self, seconds: float, action: Callable[[], T]) -> T:
        """Call the file system, or raise `TimeoutError`. After that it is not asked again."""
        if not self._is_silent and (done := wait([network.in_background(action)], seconds).done):
            return done.pop().result()
        self._is_silent = True
        raise TimeoutError("it did not answer in time")

    @contextmanager
    def plain_errors(self, name: str, lasting: tuple[type[OSError], ...] = ()) -> Iterator[None]:
        """Word any error as one line without a secret. It may pass, unless it is `lasting`."""
        try:
            yield
        except ImportError as error:
            extra = _EXTRAS.get(self.scheme)
            package = f"'driftline[{extra}]'" if extra else "fsspec"
            cure = f"pip install {package}" if extra or error.name == "fsspec" else error
            raise UnreachableError(f"reading {self.address} needs a package: {cure}") from None
        except Exception as error:  # each file system raises its own
            failure = UnreachableError if isinstance(error, lasting) else PassingError
            if isinstance(error, FileNotFoundError):
                raise failure(f"{name} does not exist; check the path") from None
            secrets = []
            with suppress(ValueError):
                url = urlsplit(self.config.path)
                secrets = [url.password, url.query]
            cause = without_secrets(str(error) or type(error).__name__, secrets)
            raise failure(
                f"cannot read {name}: {cause}; check the path and the credentials"
            ) from None


class _Object:
    is_repeatable, is_side = True, False

    def __init__(self, bucket: Bucket, system: Any, key: str, info: Mapping[str, Any]) -> None:
        self._bucket, self._system, self._key, self._info = bucket, system, key, info
        self.settings: ReadingConfig = bucket.config
        self.name = one_line(public_url(key if "://" in key else f"{bucket.scheme}://{key}"))
        # On some file systems a key leaves out the host.
        self.address = f"{bucket.address.partition('://')[2].partition('/')[0]} {self.name}"
        self.time = None
        with suppress(InputError):
            self.time = parse_time(next(filter(None, map(info.get, _TIMES)), None))

    def signature(self) -> tuple[int, ...]:
        version = [str(value) for value in map(self._info.get, (*_TIMES, *_VERSIONS)) if value]
        return (self._info.get("size") or 0, int(digest_of(version, size=7), 16)) if version else ()

    def read(self, request: Request) -> Iterator[Part]:
        if request.is_overdue:
            return
        # A copy is one version of the object, and can be searched without a request each time.
        with SpooledTemporaryFile(_IN_MEMORY) as copy:
            fetch = partial(next, self._blocks(), b"")
            with self._bucket.plain_errors(self.name):
                while block := self._bucket.within(BLOCK_SECONDS, fetch):
                    copy.write(block)
            yield read_file(copy, self.name, request)

    def _blocks(self) -> Iterator[bytes]:
        with self._system.open(self._key, "rb") as stream:
            yield from iter(partial(stream.read, _IN_MEMORY), b"")
