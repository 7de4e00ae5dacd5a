"""Tests the reference broker with Google's client, and proto/ against that client's descriptors.

Run by tests/it/python.rs, which sets PUBSUB_EMULATOR_HOST and PUBSUB_DESCRIPTORS.
"""

import functools
import inspect
import os
import queue
import re
import unittest
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import grpc
from google import pubsub_v1 as generated
from google.api_core.exceptions import AlreadyExists, BadRequest, NotFound
from google.auth.credentials import AnonymousCredentials
from google.cloud import pubsub_v1
from google.cloud.pubsub_v1.subscriber.exceptions import AcknowledgeStatus
from google.cloud.pubsub_v1.subscriber.message import Message
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor, FileDescriptor
from google.pubsub_v1.services.publisher.transports import (
    PublisherGrpcTransport,
    PublisherRestTransport,
)
from google.pubsub_v1.services.schema_service.transports import SchemaServiceGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport

TIMEOUT_SECONDS = 60
PACKAGE = "google.pubsub.v1"
# The package has no descriptors of its services, so they are read from its generated stubs.
STUB_PATTERN = re.compile(
    r'_(?P<kind>unary|stream)\(\s*"(?P<path>[^"]+)",'
    r"\s*request_serializer=\w+\.(?P<input>\w+)\.\w+,"
    r"\s*response_deserializer=\w+\.(?P<output>\w+)\."
)


class ClientTest(unittest.TestCase):
    project = "projects/python"
    compression = grpc.Compression.NoCompression

    def setUp(self) -> None:
        # Without this variable, the library would look for credentials and Google Cloud Pub/Sub.
        self.assertIn("PUBSUB_EMULATOR_HOST", os.environ)
        # The library creates the channel to an emulator itself, and has no compression option.
        create_channel = functools.partial(grpc.insecure_channel, compression=self.compression)
        self.enterContext(mock.patch("grpc.insecure_channel", create_channel))
        options = pubsub_v1.types.PublisherOptions(enable_message_ordering=True)
        self.publisher = pubsub_v1.PublisherClient(publisher_options=options)
        self.subscriber = self.enterContext(pubsub_v1.SubscriberClient())

    def create_resources(self, name: str, **settings: object) -> tuple[str, str]:
        topic = f"{self.project}/topics/{name}"
        subscription = f"{self.project}/subscriptions/{name}"
        self.publisher.create_topic(name=topic)
        self.subscriber.create_subscription({"name": subscription, "topic": topic, **settings})
        return topic, subscription

    @contextmanager
    def open_stream(
        self, subscription: str, respond: Callable[[Message], object]
    ) -> Iterator[Callable[[], Message]]:
        """Yields a function that waits for the next message to be received."""
        received_messages: queue.Queue[Message] = queue.Queue()

        def handle_message(message: Message) -> None:
            received_messages.put(message)
            respond(message)

        stream = self.subscriber.subscribe(subscription, handle_message)
        try:
            yield lambda: received_messages.get(timeout=TIMEOUT_SECONDS)
        finally:
            stream.cancel()
            stream.result(TIMEOUT_SECONDS)

    def test_published_message_is_pulled_unchanged(self) -> None:
        topic, subscription = self.create_resources("plain")
        published = self.publisher.publish(topic, b"\x00\xff", city="東京")
        message_id = published.result(TIMEOUT_SECONDS)

        request = {"subscription": subscription, "max_messages": 10}
        (received,) = self.subscriber.pull(request, timeout=TIMEOUT_SECONDS).received_messages
        self.subscriber.acknowledge(subscription=subscription, ack_ids=[received.ack_id])

        self.assertEqual(received.message.message_id, message_id)
        self.assertEqual(received.message.data, b"\x00\xff")
        self.assertEqual(dict(received.message.attributes), {"city": "東京"})

    def test_error_statuses_raise_matching_exceptions(self) -> None:
        topic, _ = self.create_resources("existing")
        with self.assertRaises(AlreadyExists):
            self.publisher.create_topic(name=topic)
        with self.assertRaises(NotFound):
            self.publisher.get_topic(topic=f"{self.project}/topics/missing")

    def test_resources_are_updated_listed_and_deleted(self) -> None:
        topic, subscription = self.create_resources("admin")
        updated = self.subscriber.update_subscription(
            subscription={"name": subscription, "ack_deadline_seconds": 30},
            update_mask={"paths": ["ack_deadline_seconds"]},
        )
        self.assertEqual(updated.ack_deadline_seconds, 30)
        self.assertEqual(list(self.publisher.list_topic_subscriptions(topic=topic)), [subscription])

        self.subscriber.delete_subscription(subscription=subscription)
        self.publisher.delete_topic(topic=topic)
        remaining = self.publisher.list_topics({"project": self.project, "page_size": 1})
        self.assertNotIn(topic, [listed.name for listed in remaining])

    def test_seek_to_snapshot_redelivers_large_acked_message(self) -> None:
        topic, subscription = self.create_resources("replayed")
        snapshot = f"{self.project}/snapshots/start"
        self.subscriber.create_snapshot(name=snapshot, subscription=subscription)
        data = b"0123456789" * 100_000
        self.publisher.publish(topic, data).result(TIMEOUT_SECONDS)
        request = {"subscription": subscription, "max_messages": 10}
        for _ in range(2):
            (received,) = self.subscriber.pull(request, timeout=TIMEOUT_SECONDS).received_messages
            self.assertEqual(received.message.data, data)
            self.subscriber.acknowledge(subscription=subscription, ack_ids=[received.ack_id])
            self.subscriber.seek({"subscription": subscription, "snapshot": snapshot})

    def test_exactly_once_ack_is_confirmed(self) -> None:
        topic, subscription = self.create_resources("once", enable_exactly_once_delivery=True)
        self.publisher.publish(topic, b"once").result(TIMEOUT_SECONDS)
        with self.open_stream(subscription, lambda _: None) as receive_message:
            status = receive_message().ack_with_response().result(TIMEOUT_SECONDS)
        self.assertEqual(status, AcknowledgeStatus.SUCCESS)

    def test_schema_is_enforced(self) -> None:
        schema = pubsub_v1.SchemaServiceClient().create_schema(
            parent=self.project, schema_id="count", schema={"type_": "AVRO", "definition": '"int"'}
        )
        topic = f"{self.project}/topics/typed"
        settings = {"schema": schema.name, "encoding": "JSON"}
        self.publisher.create_topic({"name": topic, "schema_settings": settings})
        self.publisher.publish(topic, b"1").result(TIMEOUT_SECONDS)
        with self.assertRaises(BadRequest):
            self.publisher.publish(topic, b'"one"').result(TIMEOUT_SECONDS)

    def test_stream_preserves_order_of_each_key(self) -> None:
        topic, subscription = self.create_resources("ordered", enable_message_ordering=True)
        keys = ("left", "middle", "right")
        numbers = list(range(100))
        received_by_key: dict[str, list[int]] = {key: [] for key in keys}

        with self.open_stream(subscription, Message.ack) as receive_message:
            for number in numbers:
                for key in keys:
                    self.publisher.publish(topic, b"%d" % number, ordering_key=key)
            for _ in range(len(keys) * len(numbers)):
                message = receive_message()
                received_by_key[message.ordering_key].append(int(message.data))

        self.assertEqual(received_by_key, dict.fromkeys(keys, numbers))

    def test_message_that_is_always_nacked_is_dead_lettered(self) -> None:
        dead_letter_topic_name, dead_letter_subscription = self.create_resources("dead-letters")
        policy = {"dead_letter_topic": dead_letter_topic_name, "max_delivery_attempts": 5}
        topic, subscription = self.create_resources("failing", dead_letter_policy=policy)
        self.publisher.publish(topic, b"poison").result(TIMEOUT_SECONDS)

        with (
            self.open_stream(subscription, Message.nack) as receive_attempt,
            self.open_stream(dead_letter_subscription, Message.ack) as receive_dead_letter,
        ):
            attempts = [receive_attempt().delivery_attempt for _ in range(5)]
            dead_letter = receive_dead_letter()

        self.assertEqual(attempts, [1, 2, 3, 4, 5])
        self.assertEqual(dead_letter.data, b"poison")
        self.assertEqual(dead_letter.attributes["CloudPubSubDeadLetterSourceDeliveryCount"], "5")


class CompressedClientTest(ClientTest):
    project = "projects/python-gzip"
    compression = grpc.Compression.Gzip


class RestClientTest(unittest.TestCase):
    def test_topic_is_created_updated_listed_and_published_to(self) -> None:
        transport = PublisherRestTransport(
            host=os.environ["PUBSUB_EMULATOR_HOST"],
            url_scheme="http",
            credentials=AnonymousCredentials(),
        )
        client = generated.PublisherClient(transport=transport)
        topic = client.create_topic(name="projects/python-rest/topics/orders")
        topic.labels["team"] = "sales"
        client.update_topic(topic=topic, update_mask={"paths": ["labels"]})
        self.assertEqual(list(client.list_topics(project="projects/python-rest")), [topic])
        response = client.publish(topic=topic.name, messages=[{"data": b"order"}])
        self.assertEqual(len(response.message_ids), 1)


def get_field_signature(field: FieldDescriptor) -> tuple[object, ...]:
    """Returns the properties that determine the field's binary and JSON encodings."""
    named_type = field.message_type or field.enum_type
    return (
        # Python appends an underscore to a name such as `type`.
        field.name.removesuffix("_"),
        field.number,
        field.json_name,
        field.type,
        field.is_repeated,
        named_type and named_type.full_name,
        field.containing_oneof and field.containing_oneof.name,
    )


def get_enum_numbers(enum: EnumDescriptor) -> dict[str, int]:
    return {value.name: value.number for value in enum.values}


def list_type_names(files: Iterable[FileDescriptor]) -> list[str]:
    """Returns the names of the top-level messages and enums in `files`."""
    return [
        name for file in files for name in (*file.message_types_by_name, *file.enum_types_by_name)
    ]


class DescriptorTest(unittest.TestCase):
    """proto/ must declare all of google.pubsub.v1, and each declaration must match Google's."""

    def setUp(self) -> None:
        encoded = Path(os.environ["PUBSUB_DESCRIPTORS"]).read_bytes()
        pool = descriptor_pool.DescriptorPool()
        files = descriptor_pb2.FileDescriptorSet.FromString(encoded).file
        for file in files:
            pool.Add(file)
        names = [file.name for file in files if file.package != "google.protobuf"]
        self.files = [pool.FindFileByName(name) for name in names]
        self.google_pool = descriptor_pool.Default()

    def assert_enum_matches(self, actual: EnumDescriptor) -> None:
        expected = self.google_pool.FindEnumTypeByName(actual.full_name)
        self.assertEqual(get_enum_numbers(actual), get_enum_numbers(expected), actual.full_name)

    def assert_message_matches(self, actual: Descriptor) -> None:
        expected = self.google_pool.FindMessageTypeByName(actual.full_name)
        with self.subTest(actual.full_name):
            self.assertCountEqual(
                map(get_field_signature, actual.fields), map(get_field_signature, expected.fields)
            )
            self.assertCountEqual(actual.nested_types_by_name, expected.nested_types_by_name)
            self.assertCountEqual(actual.enum_types_by_name, expected.enum_types_by_name)
        for enum in actual.enum_types:
            self.assert_enum_matches(enum)
        for nested in actual.nested_types:
            self.assert_message_matches(nested)

    def test_messages_and_enums_match(self) -> None:
        messages = [
            message for file in self.files for message in file.message_types_by_name.values()
        ]
        self.assertIn("google.pubsub.v1.PubsubMessage", [message.full_name for message in messages])
        for message in messages:
            self.assert_message_matches(message)
        for file in self.files:
            for enum in file.enum_types_by_name.values():
                self.assert_enum_matches(enum)

    def test_no_message_or_enum_is_missing(self) -> None:
        expected_files = [
            self.google_pool.FindFileContainingSymbol(f"{PACKAGE}.{name}")
            for name in ("Topic", "Schema")
        ]
        actual_files = [file for file in self.files if file.package == PACKAGE]
        self.assertCountEqual(list_type_names(actual_files), list_type_names(expected_files))

    def test_methods_match(self) -> None:
        transports = (PublisherGrpcTransport, SubscriberGrpcTransport, SchemaServiceGrpcTransport)
        source = "".join(map(inspect.getsource, transports))
        expected = {
            stub["path"]: (stub["input"], stub["output"], stub["kind"] == "stream")
            for stub in STUB_PATTERN.finditer(source)
            if stub["path"].startswith(f"/{PACKAGE}.")
        }
        services = [service for file in self.files for service in file.services_by_name.values()]
        self.assertEqual(len(services), len(transports))
        methods = [method for service in services for method in service.methods]
        self.assertEqual(len(methods), len(expected))
        for method in methods:
            path = f"/{method.containing_service.full_name}/{method.name}"
            actual = (method.input_type.name, method.output_type.name, method.server_streaming)
            self.assertEqual(actual, expected[path], path)


if __name__ == "__main__":
    unittest.main()
