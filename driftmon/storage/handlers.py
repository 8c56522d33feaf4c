"""Arrow filesystems that wrap others. This module imports pyarrow, so the rest of the package imports it late."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pyarrow import fs


def _passed_on(name: str) -> Callable[..., Any]:
    return lambda self, *arguments: getattr(self.current(), name)(*arguments)


class Delegate(fs.FileSystemHandler):  # type: ignore[misc]
    """Passes each operation on to the filesystem that `current` returns. Files are then read without Python."""

    def __init__(self, current: Callable[[], Any]) -> None:
        self.current = current

    def get_type_name(self) -> str:
        return "delegate"

    def create_dir(self, path: str, recursive: bool) -> None:
        self.current().create_dir(path, recursive=recursive)

    def delete_dir_contents(self, path: str, missing_dir_ok: bool = False) -> None:
        self.current().delete_dir_contents(path, missing_dir_ok=missing_dir_ok)

    def delete_root_dir_contents(self) -> None:
        self.current().delete_dir_contents("/", accept_root_dir=True)

    # Without `compression=None`, a name that ends in .gz would be compressed here and once more by the caller.
    def open_input_stream(self, path: str) -> Any:
        return self.current().open_input_stream(path, compression=None)

    def open_output_stream(self, path: str, metadata: Any) -> Any:
        return self.current().open_output_stream(path, compression=None, metadata=metadata)

    def open_append_stream(self, path: str, metadata: Any) -> Any:
        return self.current().open_append_stream(path, compression=None, metadata=metadata)

    get_file_info = get_file_info_selector = _passed_on("get_file_info")
    open_input_file = _passed_on("open_input_file")
    normalize_path = _passed_on("normalize_path")
    delete_dir = _passed_on("delete_dir")
    delete_file = _passed_on("delete_file")
    copy_file = _passed_on("copy_file")
    move = _passed_on("move")


class AzureBlobs(Delegate):
    """Works round two faults of Arrow's Azure client.

    It says that the folder `orders` is absent when `orders-old` exists. And if its first request opens a file, a
    failure to get a token aborts the process, whereas looking for the file reports it.
    """

    def __init__(self, store: Any) -> None:
        super().__init__(lambda: store)
        self._signed_in = False

    def get_file_info(self, paths: list[str]) -> list[Any]:
        infos = self.current().get_file_info(paths)
        self._signed_in = True
        return [_folder(info.path) if self._missed(info) else info for info in infos]

    def open_input_file(self, path: str) -> Any:
        if not self._signed_in:
            self.get_file_info([path])
        return self.current().open_input_file(path)

    open_input_stream = open_input_file

    def _missed(self, info: Any) -> bool:
        inside = fs.FileSelector(info.path, allow_not_found=True)
        return info.type == fs.FileType.NotFound and bool(self.current().get_file_info(inside))


class GcsFolders(Delegate):
    """Lists the folders that objects' names imply.

    Arrow's GCS client lists a folder only if an empty object marks it, and most writers make none. So this lists all
    that lies below the first folder asked for, and answers for the folders inside it from that one listing.
    """

    def __init__(self, store: Any) -> None:
        super().__init__(lambda: store)
        self._children: dict[str, dict[str, Any]] = {}

    def get_file_info_selector(self, selector: Any) -> list[Any]:
        if selector.recursive:
            return list(self.current().get_file_info(selector))
        top = selector.base_dir.rstrip("/")
        if top not in self._children:
            below = self.current().get_file_info(fs.FileSelector(top, selector.allow_not_found, recursive=True))
            self._children |= _by_folder(top, below)
        return list(self._children.get(top, {}).values())


def _by_folder(top: str, infos: list[Any]) -> dict[str, dict[str, Any]]:
    """Group a recursive listing by folder, and add the folders between each file and `top`."""
    children: dict[str, dict[str, Any]] = defaultdict(dict)
    for info in infos:
        while (path := info.path.rstrip("/")).startswith(f"{top}/"):
            folder = path.rpartition("/")[0]
            known = folder in children
            # An object and a folder may share a name.
            children[folder][path if info.is_file else f"{path}/"] = info if info.is_file else _folder(path)
            if known:
                break
            info = _folder(folder)
    return children


def _folder(path: str) -> Any:
    return fs.FileInfo(path, fs.FileType.Directory)
