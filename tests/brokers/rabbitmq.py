"""RabbitMQ for the tests, with pika as its client."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import ChannelClosedByBroker

from tests.support.ports import HOST
from tests.support.waiting import TIMEOUT_SECONDS

from .broker import WRONG_PASSWORD, FeedBroker, Record
from .rabbitmq_node import MAX_MESSAGE_BYTES, PASSWORD, USER, Node

Delivered = tuple[Any, Any, Any]  # pika's method, properties and body.


class RabbitMQ(FeedBroker):
    too_large_bytes = MAX_MESSAGE_BYTES + 1
    too_large_reason = "PRECONDITION_FAILED - message size .* is larger than"

    def __init__(self, directory: Path) -> None:
        self.node = Node(directory)
        self._taken: dict[str, list[Delivered]] = {}
        self._latest_binding: tuple[str, str] | None = None

    def start(self) -> None:
        if self.process is None:
            self.process = self.node.launch()
            if self._latest_binding is not None:
                self._bind_again(*self._latest_binding)

    def close(self) -> None:
        super().close()
        self.node.close()

    def url(self, user: str = USER, password: str = PASSWORD, *, scheme: str = "amqp", port: int = 0) -> str:
        port = port or (self.node.tls_port if scheme == "amqps" else self.node.port)
        return f"{scheme}://{user}:{quote(password, safe='')}@{HOST}:{port}"

    @contextmanager
    def channel(self) -> Iterator[BlockingChannel]:
        with pika.BlockingConnection(pika.URLParameters(f"{self.url()}/%2F")) as connection:
            yield connection.channel()

    def destination(self, binding: str = "#", arguments: Mapping[str, Any] | None = None) -> str:
        """A topic exchange, and a queue of the same name that is bound to it."""
        name = f"orders-{secrets.token_hex(4)}"
        with self.channel() as channel:
            channel.exchange_declare(name, "topic", durable=True)
            channel.queue_declare(name, durable=True, arguments=dict(arguments or {}))
            channel.queue_bind(name, name, binding)
        self._latest_binding = name, binding
        return name

    def sink(self, destination: str, **settings: Any) -> dict[str, Any]:
        return {"rabbitmq": {"url": self.url(), "exchange": destination, **settings}}

    def sink_with_wrong_password(self, destination: str, **settings: Any) -> dict[str, Any]:
        return self.sink(destination, url=self.url(password=WRONG_PASSWORD), **settings)

    def feed(self, destination: str, **settings: Any) -> dict[str, Any]:
        return {"rabbitmq": {"url": self.url(), "queue": destination, **settings}}

    def feed_with_wrong_password(self, destination: str) -> dict[str, Any]:
        return self.feed(destination, url=self.url(password=WRONG_PASSWORD))

    def publish(self, destination: str, bodies: Sequence[bytes]) -> None:
        self.write(destination, [(body, {"message_id": secrets.token_hex()}) for body in bodies])

    def write(self, exchange: str, messages: Sequence[tuple[bytes, Mapping[str, Any]]], key: str = "foreign") -> None:
        """Each is a body and its properties. They are stored once it returns."""
        with self.channel() as channel:
            channel.tx_select()
            for body, properties in messages:
                channel.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2, **properties))
            channel.tx_commit()

    def ready(self, queue: str) -> int:
        """How many messages are in the queue and with no consumer."""
        with self.channel() as channel:
            return channel.queue_declare(queue, passive=True).method.message_count or 0

    def take(self, queue: str) -> list[Delivered]:
        """Empties the queue, and returns all that has ever been taken from it."""
        taken = self._taken.setdefault(queue, [])
        if count := self.ready(queue):
            with self.channel() as channel:
                messages = channel.consume(queue, inactivity_timeout=TIMEOUT_SECONDS)
                taken += [next(messages) for _ in range(count)]
                channel.basic_ack(taken[-1][0].delivery_tag, multiple=True)
        return taken

    def read(self, destination: str) -> list[Record]:
        return [
            Record(
                body,
                properties.message_id,
                method.routing_key,
                properties.headers.get("cloudEvents_subject"),
                {**properties.headers, "content-type": properties.content_type},
            )
            for method, properties, body in self.take(destination)
        ]

    def _bind_again(self, name: str, binding: str) -> None:
        """After a kill, RabbitMQ 3.10 has been seen to route nothing to a new queue. The queue itself must survive."""
        try:
            with self.channel() as channel:
                channel.queue_bind(name, name, binding)
        except ChannelClosedByBroker as error:
            raise RuntimeError(f"RabbitMQ did not recover {name}:\n{self.node.log[-20_000:]}") from error
