"""Generated protobuf code as a schema, and as requests and responses. protobuf is imported only if it is given."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from . import _native


class ProtobufMessage(Protocol):
    """An instance of a class that protoc generated."""

    def SerializeToString(self) -> bytes: ...


def is_message(value: object) -> bool:
    return hasattr(value, "SerializeToString") and not isinstance(value, type)


def descriptor_set(schema: Any) -> bytes:
    """The encoded `FileDescriptorSet` of what `schema=` takes. Encoded sets merge when they are joined."""
    if isinstance(schema, bytes):
        return schema
    if isinstance(schema, list | tuple):
        return b"".join(map(descriptor_set, schema))
    descriptor = getattr(schema, "DESCRIPTOR", schema)
    if is_message(schema) and descriptor.full_name == "google.protobuf.FileDescriptorSet":
        return bytes(schema.SerializeToString())
    file = getattr(descriptor, "file", descriptor)
    if not hasattr(file, "serialized_pb"):
        raise TypeError(
            "schema= takes a generated _pb2 module, one of its descriptors or classes, an encoded FileDescriptorSet, "
            "or a list of these; a file goes with proto= or protoset="
        )
    return with_imports([file])


def with_imports(files: Iterable[Any]) -> bytes:
    from google.protobuf.descriptor_pb2 import FileDescriptorSet

    encoded, seen, pending = FileDescriptorSet(), set(), list(files)
    while pending:
        file = pending.pop()
        if file.name not in seen:
            seen.add(file.name)
            encoded.file.add().ParseFromString(file.serialized_pb)
            pending.extend(file.dependencies)
    return encoded.SerializeToString()


def files_of(request: Any, method: str | None) -> tuple[Any, ...]:
    """The file of a request's type, and that of the method's service if it has been imported too."""
    file = request.DESCRIPTOR.file
    name = (method or "").strip("/").replace("/", ".").rpartition(".")[0]
    try:
        return (file, file.pool.FindServiceByName(name).file)
    except KeyError:
        return (file,)


class Decoder:
    """Makes responses of the generated class, or of one that is made from the schema if that has not been imported."""

    def __init__(self, pool: Any, schema: _native.Schema, is_proto_json: bool) -> None:
        """A reply that was not as expected comes as JSON, which protobuf can only read if it `is_proto_json`."""
        self._is_proto_json = is_proto_json
        self._pool = pool
        self._schema = schema
        self._classes: dict[str, Any] = {}

    def __call__(self, method: str, response: bytes | str) -> Any:
        if method not in self._classes:
            self._classes[method] = self._class_of(self._schema.response_type(method))
        made = self._classes[method]
        if isinstance(response, bytes):
            return made.FromString(response)
        if not self._is_proto_json:
            return None
        from google.protobuf import json_format

        try:
            return json_format.Parse(response, made(), descriptor_pool=made.DESCRIPTOR.file.pool)
        except json_format.ParseError:
            # It is the reply of a call that failed, and holds an `Any` of a type that has not been imported.
            return None

    def _class_of(self, name: str) -> Any:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

        try:
            return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))
        except KeyError:
            pool = descriptor_pool.DescriptorPool()
            files = descriptor_pb2.FileDescriptorSet.FromString(self._schema.descriptor_set()).file
            message_factory.GetMessages(list(files), pool)
            return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
