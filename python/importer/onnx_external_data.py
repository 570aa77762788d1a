"""Loads the tensors that an ONNX model stores in separate files.

The onnx package's loader rejects all links, and the Hugging Face cache consists of them. This one follows links, but
only to directories that belong to the model, so neither a model's text nor a link beside it can expose other files.
"""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import onnx
from onnx_errors import InputError, quote_for_message


def iterate_tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Yields every tensor in a protobuf message, including those in attributes, subgraphs and functions."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from iterate_tensors(child)


def get_allowed_directories(model_path: Path) -> list[Path]:
    """The directory of `model_path`, that of its link target, and the blob stores of a Hugging Face cache."""
    model_directory = model_path.parent.resolve()
    directories = [model_directory, model_path.resolve().parent]
    # CACHE/REPOSITORY/snapshots/REVISION/... links to CACHE/REPOSITORY/blobs, which may link on to CACHE/blobs.
    for snapshots in model_directory.parents:
        if snapshots.name == "snapshots":
            directories += [snapshots.parent / "blobs", snapshots.parent.parent / "blobs"]
    return directories


def find_data_file(model_path: Path, location: str) -> Path:
    """Looks beside `model_path`, and then beside its link target. The result keeps its links, for a depfile."""
    description = f"the external data file {quote_for_message(location)}"
    if PurePath(location).is_absolute() or ".." in PurePath(location).parts:
        raise InputError(f"{description} must be a relative path without '..'")
    candidates = (directory / location for directory in (model_path.parent, model_path.resolve().parent))
    path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        raise InputError(f"{description} is missing or is not a regular file")
    if not any(path.resolve().is_relative_to(directory) for directory in get_allowed_directories(model_path)):
        raise InputError(f"{description} is a link that leads outside the model's directory; replace it with a copy")
    return path


def read_byte_range(path: Path, entries: dict[str, str]) -> bytes:
    file_size, offset = path.stat().st_size, int(entries.get("offset", 0))
    length = int(entries.get("length", file_size - offset))
    if not 0 <= offset <= offset + length <= file_size:
        raise InputError(
            f"the external data file {quote_for_message(entries['location'])} has {file_size} bytes, "
            f"but a tensor needs {length} at offset {offset}"
        )
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def load_external_data(model: onnx.ModelProto, model_path: Path) -> list[Path]:
    """Moves the data of every external tensor into `model`, and returns the files that were read."""
    paths: dict[str, Path] = {}
    for tensor in iterate_tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        try:
            if location not in paths:
                paths[location] = find_data_file(model_path, location)
            tensor.raw_data = read_byte_range(paths[location], entries)
        except OSError as error:
            name = quote_for_message(location)
            raise InputError(f"cannot read the external data file {name}: {error.strerror}") from error
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    return sorted(paths.values())
