"""Storage for parties that run in this process."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pymoose import _arrays, _native
from pymoose.computation.placements import role_name

Content = Mapping[str, Any] | str | os.PathLike[str]  # Values by key, or a folder.
Contents = Mapping[Any, Content]  # By host.


def open_storages(roles: Iterable[str], contents: Contents | None) -> dict[str, _native.Storage]:
    given = {role_name(host): content for host, content in (contents or {}).items()}
    storages = {role: _open_storage(role, given.pop(role, {})) for role in dict.fromkeys(roles)}
    if given:
        raise ValueError(f"there is storage for {list(given)}, but the hosts are {list(storages)}")
    return storages


def _open_storage(role: str, content: Content) -> _native.Storage:
    if isinstance(content, str | os.PathLike):
        return _native.Storage.folder(os.fspath(content))
    memory = _native.MemoryStorage(f"the storage of {role} has no such key")
    for key, value in content.items():
        write(memory, key, value)
    return memory


def write(storage: _native.MemoryStorage, key: str, value: object) -> None:
    if not isinstance(value, np.ndarray | np.generic | str | float | int):
        raise TypeError(f"storage holds arrays, strings and numbers, not {type(value).__name__}")
    storage.write(key, _arrays.to_tensor(value))
