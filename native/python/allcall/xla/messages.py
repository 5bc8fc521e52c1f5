"""The message classes of `xla.proto`. `native/python/generate` writes `messages.binpb` and `messages.pyi` from it."""

from importlib import resources

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# TensorFlow puts messages of the same names in the default pool.
_files = descriptor_pb2.FileDescriptorSet.FromString((resources.files(__package__) / "messages.binpb").read_bytes())
DESCRIPTOR = descriptor_pool.DescriptorPool().AddSerializedFile(_files.file[0].SerializeToString())
globals().update({name: message_factory.GetMessageClass(one) for name, one in DESCRIPTOR.message_types_by_name.items()})
