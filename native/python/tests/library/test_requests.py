"""The three kinds of request, the values in a dict, and where the schema comes from."""

import datetime
from typing import Any

import numpy
import pytest
from conftest import ECHO, LAB, Lab
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

import allcall


def test_a_response_is_of_the_kind_of_its_request(lab: Lab, lab_pb2: Any) -> None:
    client, message = allcall.Client(), lab_pb2.Sample(id=3, data=b"\xff")
    encoded = message.SerializeToString()
    assert client.call(lab.address, ECHO, {"id": 3, "data": b"\xff"}).response == {"id": 3, "data": "/w=="}
    # Neither of these needs a schema from anywhere else.
    assert client.responses(lab.without_reflection, ECHO, [message, lab_pb2.Sample()]) == [message, lab_pb2.Sample()]
    assert client.responses(lab.without_reflection, ECHO, [encoded, bytearray(), memoryview(encoded)]) == [
        encoded,
        b"",
        encoded,
    ]
    counted = client.streams(lab.without_reflection, "lab.Lab/Count", lab_pb2.Sample(id=2))
    assert [event.response for event in counted] == [lab_pb2.Sample(id=0), lab_pb2.Sample(id=1), None]


def test_expect_sees_the_fields_of_messages_and_bytes(lab: Lab, lab_pb2: Any) -> None:
    client, messages = allcall.Client(expect=".id == 2"), [lab_pb2.Sample(id=1), lab_pb2.Sample(id=2)]
    assert [(o.ok, o.response) for o in client.gather(lab.address, ECHO, messages)] == [
        (False, messages[0]),
        (True, messages[1]),
    ]
    outcomes = client.gather(lab.address, ECHO, [b"\x08\x01", b"\x08\x02"])
    assert [(o.ok, o.response) for o in outcomes] == [(False, None), (True, b"\x08\x02")]


def test_a_message_of_another_type_is_not_sent(lab: Lab, lab_pb2: Any) -> None:
    outcome = allcall.Client().call(lab.address, ECHO, lab_pb2.Numbers())
    assert (outcome.status, outcome.sent) == ("INVALID_ARGUMENT", False)
    assert "lab.Numbers" in outcome.message and "lab.Sample" in outcome.message


def test_a_response_whose_class_was_not_imported_is_made_from_reflection(lab: Lab) -> None:
    file = descriptor_pb2.FileDescriptorProto(name="google/protobuf/empty.proto", package="google.protobuf")
    file.message_type.add(name="Empty")
    (empty,) = message_factory.GetMessages([file], descriptor_pool.DescriptorPool()).values()
    client = allcall.Client()
    client.call(lab.address, ECHO, {"id": 5})
    (seen,) = client.responses(lab.address, "lab.Lab/Look", empty())
    assert (seen.DESCRIPTOR.full_name, list(seen.ids)) == ("lab.Seen", [5])


@pytest.mark.parametrize("source", ["module", "class", "bytes", "proto", "protoset"])
def test_a_schema_can_be_given(lab: Lab, lab_pb2: Any, source: str) -> None:
    options: Any = {
        "module": {"schema": lab_pb2},
        "class": {"schema": [lab_pb2.Sample]},
        "bytes": {"schema": lab.protoset.read_bytes()},
        "proto": {"proto": LAB / "lab.proto"},
        "protoset": {"protoset": [lab.protoset]},
    }[source]
    assert allcall.Client(**options).responses(lab.without_reflection, ECHO, {"id": 1}) == [{"id": 1}]
    assert allcall.Client().responses(lab.without_reflection, ECHO, {"id": 1}, **options) == [{"id": 1}]


@pytest.mark.parametrize(
    ("given", "echoed"),
    [
        ({"values": numpy.array([0.1, 2], "f4")}, {"values": [0.1, 2]}),
        ({"values": numpy.arange(6.0).reshape(2, 3).T}, {"values": [0, 3, 1, 4, 2, 5]}),
        ({"values": numpy.array([1, numpy.nan, -numpy.inf], ">f2")}, {"values": [1, "NaN", "-Infinity"]}),
        ({"values": numpy.zeros((0, 4)), "shape": numpy.zeros(0, int)}, {}),
        ({"shape": numpy.array([-1, 2**62])[::-1]}, {"shape": [str(2**62), "-1"]}),
        ({"shape": numpy.array([200], "u1"), "values": range(2)}, {"shape": ["200"], "values": [0, 1]}),
        ({"id": numpy.int8(3), "values": (numpy.float32(0.5),)}, {"id": 3, "values": [0.5]}),
        ({"unsigned": numpy.uint64(2**64 - 1)}, {"unsigned": str(2**64 - 1)}),
        ({"text": b"abcd", "data": bytearray(b"abc"), "id": None}, {"text": "abcd", "data": "YWJj"}),
        ({"names": {1: "one"}}, {"names": {"1": "one"}}),
        ({"span": -datetime.timedelta(milliseconds=1500)}, {"span": "-1.500s"}),
        ({"time": datetime.datetime.fromisoformat("2030-01-02T03:00+01:00")}, {"time": "2030-01-02T02:00:00Z"}),
    ],
)
def test_a_dict_takes_numpy_and_pythons_own_values(lab: Lab, given: dict[str, Any], echoed: dict[str, Any]) -> None:
    assert lab.client.responses(lab.address, ECHO, given) == [echoed]


def test_a_dict_may_hold_a_message(lab: Lab, lab_pb2: Any) -> None:
    request = {"numbers": lab_pb2.Numbers(values=[1.5])}
    assert lab.client.responses(lab.address, ECHO, request) == [{"numbers": {"values": [1.5]}}]
