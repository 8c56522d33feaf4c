"""Which files a path, a folder, a glob or a date pattern stands for, and what their folders' names say."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from pyarrow import fs

from driftmon.errors import DataError
from driftmon.sources import commits
from driftmon.sources.csv import is_csv, refuse_csv
from driftmon.sources.protocol import Entry, PartitionFilter, Store

MAX_FILES = 200_000
MAX_DEPTH = 32

_CODES = {"%Y": "year", "%m": "month", "%d": "day", "%H": "hour", "%M": "minute"}
_PATTERN = re.compile(r"[*?\[]|%[YmdHM]")
_NOT_DATA = re.compile(
    r"(\.(crc|te?mp|inprogress|partial|part|filepart|swp|bak|lock|done|success|ready|md5|sha\d+"
    r"|md|txt|rst|log|jsonl?|ya?ml|toml|xml|html|[ct]sv|xlsx|py|ipynb|sql|png|pdf|prom|db|ini)|_COPYING_|\$folder\$|~"
    r"|\.(keys|headers)\.(parquet|avro)"  # Kafka Connect writes its records' keys and headers beside their values
    r"|^(readme|license|success|done|ready|manifest))$",
    re.IGNORECASE,
)
_TABLE_FORMATS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata": "an Iceberg"}
_TABLE_REMEDY = "Make that folder the whole path, and choose rows with `where` and `time_column`."
_HUDI_REMEDY = "Export it to Parquet, or load it with its own library and pass the table to `driftmon.compare`."


@dataclass(frozen=True)
class _Folder:
    entry: Entry
    patterns: tuple[str, ...]  # what the names below it must still match, one for each level


def _key_of(name: str) -> dict[str, str | None]:
    key, equals, value = name.partition("=")
    missing = value in ("__HIVE_DEFAULT_PARTITION__", "NULL", "")
    return {unquote(key): None if missing else unquote(value)} if key and equals else {}


def _match(pattern: str, name: str) -> dict[str, str] | None:
    """Return the date that a name spells, which is empty for a plain glob, or None if the name does not match."""
    if not any(code in pattern for code in _CODES):
        return {} if name == pattern or fnmatch.fnmatchcase(name, pattern) else None
    pieces = re.split(f"({'|'.join(_CODES)})", pattern)
    globs = [fnmatch.translate(text)[:-2] for text in pieces[::2]]  # less its end anchor
    digits = [r"(\d{4})" if code == "%Y" else r"(\d\d?)" for code in pieces[1::2]]
    found = re.fullmatch("".join(map(str.__add__, globs, [*digits, ""], strict=True)), name)
    return found and {_CODES[code]: text for code, text in zip(pieces[1::2], found.groups(), strict=True)}


def _hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


class _Walk:
    def __init__(self, store: Store, wanted: Callable[[Entry], bool]) -> None:
        self.store, self.wanted = store, wanted
        self.partitioned = (
            False  # whether there are other partitions or writes, so that no file is only an empty window
        )
        self.pruned = False  # whether anything was left unlisted, and may be Parquet
        self.csv = ""  # one of the CSV files that were passed over
        self.streams: dict[str, frozenset[str]] = {}  # the folders that Spark streams to, and their committed files

    def read_stream_log(self, folder: str) -> None:
        log = f"{folder}/{commits.STREAM_LOG}"
        self.streams[folder] = commits.stream_files(
            self.store, log, [own.base_name for own in self.store.children(log)]
        )

    def refuse_table(self, folder: str, names: Iterable[str]) -> None:
        for name in _TABLE_FORMATS.keys() & names:
            if name != "metadata" or any(
                ".metadata.json" in info.base_name for info in self.store.children(f"{folder}/{name}")
            ):
                remedy = _HUDI_REMEDY if name == ".hoodie" else _TABLE_REMEDY
                raise DataError(
                    f"{self.store.scheme}{folder} is {_TABLE_FORMATS[name]} table. Its folder also holds replaced and "
                    f"deleted rows, so its files cannot be read as plain Parquet. {remedy}"
                )

    def look_above(self, folder: str) -> None:
        """Heed the log of a table that the folder is only a partition of."""
        table = re.sub(r"(/data)?(/[^/]+=[^/]*)*$", "", folder)
        for place in {table, re.sub(r"(/[^/]+=[^/]*)*$", "", folder)} - {folder}:
            present = []
            with suppress(DataError):  # the credentials may reach no higher than the path
                logs = (*_TABLE_FORMATS, commits.STREAM_LOG)
                present = [name for name in logs if self.store.info(f"{place}/{name}").type == fs.FileType.Directory]
            self.heed_logs(place, present)

    def heed_logs(self, folder: str, subfolders: Collection[str]) -> None:
        self.refuse_table(folder, subfolders)
        if commits.STREAM_LOG in subfolders:
            self.read_stream_log(folder)

    def children(self, folder: _Folder) -> tuple[list[_Folder], list[Entry]]:
        """Return the wanted folders and data files that are directly in a folder."""
        parent, infos = folder.entry, self.store.children(folder.entry.path)
        names = {info.base_name for info in infos}
        self.heed_logs(parent.path, [info.base_name for info in infos if info.type == fs.FileType.Directory])
        pattern, rest = (folder.patterns or ("*",))[0], folder.patterns[1:]
        folders, files = [_Folder(parent, rest or ("*",))] * (pattern == "**"), []
        for info in infos:
            name = info.base_name
            dated = _match(pattern, name)
            if dated is None or (_hidden(name) and not _hidden(pattern)):
                continue
            date = {**parent.dated, **dated}
            entry = Entry(info.path, parent.keys, date, info.size or 0, info.mtime_ns, self.store, parent.root)
            if info.type == fs.FileType.Directory:
                entry = replace(entry, keys={**parent.keys, **_key_of(name)})
                folders.append(_Folder(entry, folder.patterns if pattern == "**" else rest))
            elif not rest and not _NOT_DATA.search(name) and not (name.startswith("tmp_") and name[4:] in names):
                files.append(entry)
            elif not rest and is_csv(name):
                self.csv = min(self.csv or entry.name, entry.name)
        kept = [inner for inner in folders if self.wanted(inner.entry)], list(filter(self.wanted, files))
        self.pruned |= kept != (folders, files)
        self.partitioned |= kept != (folders, files) or any(inner.entry.keys for inner in folders)
        visible = commits.committed(self.store, parent.path, names, kept[1])
        self.partitioned |= len(visible) < len(kept[1])
        return kept[0], visible


def list_files(uri: str, wanted: PartitionFilter) -> list[Entry]:
    """Return the wanted data files in order of their paths. Folders that are not wanted are not listed.

    A `key=value` in the given path itself is a column only if the filter looks at it.
    """
    store, root = Store.of(uri)
    walk = _Walk(store, wanted.accepts)
    patterns: tuple[str, ...] = ()
    while (info := store.info(root)).type == fs.FileType.NotFound and _PATTERN.search(root):
        root, _, last = root.rpartition("/")
        patterns = (last, *patterns)
    if info.type == fs.FileType.NotFound:
        raise DataError(f"{uri} does not exist. Check the path.")
    above = root.split("/")[: -1 if info.is_file else None]
    keys = {key: value for name in above for key, value in _key_of(name).items() if key in wanted.columns}
    if info.is_file and not patterns:
        if not info.size:
            raise DataError(f"{uri} is empty (0 bytes). Write it again.")
        return [Entry(root, keys, {}, info.size, info.mtime_ns, store, root.rpartition("/")[0])]
    walk.look_above(root)
    folders = [_Folder(Entry(root, keys, store=store, root=root), patterns)]
    files: dict[str, Entry] = {}
    while folders:
        if folders[0].entry.path.count("/") - root.count("/") > MAX_DEPTH:
            raise DataError(f"{uri} has folders more than {MAX_DEPTH} deep. Remove any link that leads back up.")
        found = store.map(walk.children, folders)
        folders = [folder for inner, _ in found for folder in inner]
        files |= {file.path: file for _, inner in found for file in inner}
        if len(files) + len(folders) > MAX_FILES:
            raise DataError(
                f"{uri} holds more than the limit of {MAX_FILES:,} files. Narrow the path, or compact them."
            )
    dated = any(code in pattern for pattern in patterns for code in _CODES)
    if not (files or walk.pruned):
        refuse_csv(walk.csv)
    if not (walk.partitioned or dated or any(file.size for file in files.values())):
        raise DataError(f"{uri} holds no Parquet files. Check the path.")
    # Hive leaves empty files without an extension as a matter of course, and object stores mark folders with them.
    kept = [files[name] for name in sorted(files) if files[name].size or name.endswith((".parquet", ".parq", ".pq"))]
    return commits.streamed(kept, walk.streams)
