"""Which files a path, a folder, a glob or a date pattern stands for, and what their folders' names say."""

import fnmatch
import logging
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from urllib.parse import unquote

from pyarrow import fs

from driftmon import storage
from driftmon.errors import DataError

MAX_FILES = 200_000
MAX_DEPTH = 32

T = TypeVar("T")
U = TypeVar("U")
Keys = Mapping[str, str | None]

log = logging.getLogger("driftmon")

_STORE_REQUESTS = 16  # at once: they wait on the network, not on a CPU
_CODES = {"%Y": "year", "%m": "month", "%d": "day", "%H": "hour", "%M": "minute"}
_PATTERN = re.compile(r"[*?\[]|%[YmdHM]")
_NOT_DATA = re.compile(
    r"(\.(crc|te?mp|inprogress|partial|part|filepart|swp|bak|lock|done|success|ready|md5|sha\d+"
    r"|md|txt|rst|log|jsonl?|ya?ml|toml|xml|html|[ct]sv|xlsx|py|ipynb|sql|png|pdf|prom|db|ini)|_COPYING_|\$folder\$|~"
    r"|^(readme|license|success|done|ready|manifest))$",
    re.IGNORECASE,
)
_TABLE_FORMATS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata": "an Iceberg"}


@dataclass(frozen=True)
class Store:
    filesystem: Any
    scheme: str  # "s3://", or nothing for the local disk

    def map(self, work: Callable[[T], U], items: Sequence[T], threads: int = 1) -> list[U]:
        workers = min(len(items), _STORE_REQUESTS if self.scheme else threads)
        if workers < 2:
            return list(map(work, items))
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, items))


@dataclass(frozen=True)
class Entry:
    """A file or a folder."""

    path: str
    keys: Keys = field(default_factory=dict)  # from `key=value` folders, as they are spelt
    dated: Keys = field(default_factory=dict)  # year, month and so on, from the path's date pattern
    patterns: tuple[str, ...] = ()  # what the names below a folder must still match
    size: int = 0
    mtime_ns: int | None = None


@dataclass(frozen=True)
class Listing:
    store: Store
    root: str
    files: list[Entry]
    passed_over: bool  # whether there are partitions or other files, so that no file at all is only an empty window


def _key_of(name: str) -> dict[str, str | None]:
    key, equals, value = name.partition("=")
    missing = value in ("__HIVE_DEFAULT_PARTITION__", "NULL", "")
    return {unquote(key): None if missing else unquote(value)} if key and equals else {}


def _match(pattern: str, name: str) -> dict[str, str] | None:
    """The date that a name spells, which is empty for a plain glob. None: the name does not match."""
    if not any(code in pattern for code in _CODES):
        return {} if name == pattern or fnmatch.fnmatchcase(name, pattern) else None
    pieces = re.split(f"({'|'.join(_CODES)})", pattern)
    globs = [fnmatch.translate(text)[:-2] for text in pieces[::2]]  # less its end anchor
    digits = [r"(\d{4})" if code == "%Y" else r"(\d\d?)" for code in pieces[1::2]]
    found = re.fullmatch("".join(map(str.__add__, globs, [*digits, ""])), name)
    return found and {_CODES[code]: text for code, text in zip(pieces[1::2], found.groups(), strict=True)}


def _hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


class _Walk:
    def __init__(self, store: Store, wanted: Callable[[Entry], bool]) -> None:
        self.store, self.wanted = store, wanted
        self.passed_over = False

    def info(self, path: str) -> Any:
        with storage.failures(self.store.scheme + path, "list"):
            return self.store.filesystem.get_file_info(path or "/")

    def _list(self, folder: str) -> list[Any]:
        with storage.failures(self.store.scheme + folder, "list"):
            return list(self.store.filesystem.get_file_info(fs.FileSelector(folder or "/", allow_not_found=True)))

    def refuse_table(self, folder: str, names: Iterable[str]) -> None:
        for name in _TABLE_FORMATS.keys() & names:
            if name != "metadata" or any(".metadata.json" in info.base_name for info in self._list(f"{folder}/{name}")):
                raise DataError(
                    f"{self.store.scheme}{folder} is {_TABLE_FORMATS[name]} table. Its folder also holds replaced and "
                    "deleted rows, so it cannot be read as plain Parquet. Export it to Parquet, or load it with its "
                    "own library and pass the table to `driftmon.compare`."
                )

    def refuse_table_above(self, folder: str) -> None:
        table = re.sub(r"(/data)?(/[^/]+=[^/]*)*$", "", folder)
        for place in {table, re.sub(r"(/[^/]+=[^/]*)*$", "", folder)} - {folder}:
            present = []
            with suppress(DataError):  # the credentials may reach no higher than the path
                present = [
                    name for name in _TABLE_FORMATS if self.info(f"{place}/{name}").type == fs.FileType.Directory
                ]
            self.refuse_table(place, present)

    def children(self, folder: Entry) -> tuple[list[Entry], list[Entry]]:
        """The folders to go on into, and the data files."""
        infos = self._list(folder.path)
        names = {info.base_name for info in infos}
        self.refuse_table(folder.path, (info.base_name for info in infos if info.type == fs.FileType.Directory))
        pattern, rest = (folder.patterns or ("*",))[0], folder.patterns[1:]
        folders, files = [replace(folder, patterns=rest or ("*",))] * (pattern == "**"), []
        for info in infos:
            name = info.base_name
            dated = _match(pattern, name)
            if dated is None or (_hidden(name) and not _hidden(pattern)):
                continue
            entry = Entry(info.path, folder.keys, {**folder.dated, **dated}, (), info.size or 0, info.mtime_ns)
            if info.type == fs.FileType.Directory:
                keys = {**folder.keys, **_key_of(name)}
                folders.append(replace(entry, keys=keys, patterns=folder.patterns if pattern == "**" else rest))
            elif not rest and not _NOT_DATA.search(name) and not (name.startswith("tmp_") and name[4:] in names):
                files.append(entry)
        kept = [entry for entry in folders if self.wanted(entry)], [entry for entry in files if self.wanted(entry)]
        self.passed_over |= kept != (folders, files) or any(entry.keys for entry in folders)
        return kept


def list_data(uri: str, wanted: Callable[[Entry], bool], named: Collection[str]) -> Listing:
    """The data files, sorted. Folders that are not `wanted` are not listed.

    A `key=value` in the given path itself is a column only when it is `named`.
    """
    filesystem, path = storage.filesystem(uri)
    remote = storage.is_uri(uri) and not uri.startswith("file:")
    walk = _Walk(Store(filesystem, uri.partition("://")[0] + "://" if remote else ""), wanted)
    root = path
    patterns: tuple[str, ...] = ()
    while (info := walk.info(root)).type == fs.FileType.NotFound and _PATTERN.search(root):
        root, _, last = root.rpartition("/")
        patterns = (last, *patterns)
    if info.type == fs.FileType.NotFound:
        raise DataError(f"{uri} does not exist. Check the path.")
    above = root.split("/")[: -1 if info.is_file else None]
    keys = {key: value for name in above for key, value in _key_of(name).items() if key in named}
    if info.is_file and not patterns:
        return Listing(
            walk.store, root.rpartition("/")[0], [Entry(root, keys, {}, (), info.size, info.mtime_ns)], False
        )
    walk.refuse_table_above(root)
    folders = [Entry(root, keys, {}, patterns)]
    files: dict[str, Entry] = {}
    while folders:
        if folders[0].path.count("/") - root.count("/") > MAX_DEPTH:
            raise DataError(f"{uri} has folders more than {MAX_DEPTH} deep. Remove any link that leads back up.")
        found = walk.store.map(walk.children, folders)
        folders = [folder for inner, _ in found for folder in inner]
        files |= {file.path: file for _, inner in found for file in inner}
        if len(files) + len(folders) > MAX_FILES:
            raise DataError(
                f"{uri} holds more than the limit of {MAX_FILES:,} files. Narrow the path, or compact them."
            )
    for file in files.values():
        if not file.size and file.path.endswith(".parquet"):
            log.warning("%s%s is empty (0 bytes), so it adds no rows.", walk.store.scheme, file.path)
    dated = any(code in pattern for pattern in patterns for code in _CODES)
    return Listing(
        walk.store, root, [files[name] for name in sorted(files) if files[name].size], walk.passed_over or dated
    )
