"""Each fuzzer's first inputs: valid ones that between them use the whole grammar."""

import json
import struct

from tests.support.remoting import frame, route_body

REMARKS = [
    (1, "java.lang.RuntimeException: message body size exceeded"),
    (1, "AclException: extFields={SecurityToken=t0ken, Signature=abc}"),
    (2, "broker busy"),
    (13, "the message is illegal"),
    (16, "User:user is not found. s3cret"),
    (17, "topic[订单] not exist"),
    (29, "request queueId[9] is illegal"),
]


def _binary_frame(code: int, remark: bytes, name: bytes, value: bytes) -> bytes:
    fields = struct.pack(">H", len(name)) + name + struct.pack(">I", len(value)) + value
    header = struct.pack(">HBHIII", code, 0, 479, 7, 1, len(remark)) + remark + struct.pack(">I", len(fields)) + fields
    return struct.pack(">II", 4 + len(header), 1 << 24 | len(header)) + header


def _replies() -> list[bytes]:
    stored = frame({"code": 0, "opaque": 1, "flag": 1, "extFields": {"queueOffset": "5"}})
    refusals = [frame({"code": code, "opaque": 2, "flag": 1, "remark": remark}) for code, remark in REMARKS]
    binary = [_binary_frame(code, remark.encode(), b"queueOffset", b"5") for code, remark in [(0, ""), *REMARKS]]
    return [stored, *refusals, *binary, frame({"code": 39, "opaque": 3, "flag": 2}, b"body") + stored + binary[0]]


def _layouts() -> list[bytes]:
    body = route_body({"b": "10.0.0.1:10911", "a": "[::1]:1", "c": "fe80::1:10911", "d": "host.internal:65535"})
    ordered = body[:-1] + b', "orderTopicConf": "a:4;e:8"}'
    return [ordered, body.replace(b'"0":', b"0:"), body.replace(b'"0":', b'"1":', 1), body.replace(b": 6", b": 4", 2)]


CONFIG = """\
x-common: &common {timeout: 1m30s, headers: {a: "b"}}
databases:
  shop: {url: "postgresql://user:${HOME}@host/db"}
  other: {url: 'sqlite:a.db'}
routes:
  hook:
    from: [shop]
    topics: ["order.*", "a.#"]
    http:
      <<: *common
      url: https://h/p
      secret: whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0
      success: {json: /a, equals: 0}
    retry: {backoff: [1s, 2m], max_retries: 3}
    start: 2030-01-31T09:00:00Z
  apply:
    from: shop
    renamed_from: old
    sql:
      database: other
      statements:
        - run: |
            UPDATE t SET a = :a
          expect_rows: 1
alerts: {oncall: {dingtalk: {url: "https://h", secret: s, prefix: p}}}
retention: {log: 24h, dead: forever}
"""


def _configs() -> list[bytes]:
    sinks = [
        {"rocketmq": {"name_servers": ["a:1;[::1]", "b"], "topic": "t", "access_key": "a", "secret_key": "s"}},
        {"kafka": {"brokers": "a:1,b", "topic": "t", "properties": {"acks": "all"}}},
        {"http": {"url": "http://h", "dead_on": [400], "version": 2}},
    ]
    small = (json.dumps({"databases": {"d": {"url": "mysql://h/d"}}, "routes": {"r": sink}}) for sink in sinks)
    return [text.encode() for text in (CONFIG, *small)]


def _texts(*texts: str) -> list[bytes]:
    return [text.encode() for text in texts]


SEEDS = {
    "rocketmq_reply": _replies(),
    "rocketmq_layout": _layouts(),
    "json": _texts('{"a": [0, {"b": -1.5e+3}], "c": [true, false, null, {}]}', r'"é \n\u00e9\ud83d\ude42\"\\"'),
    "timestamp": _texts("1h30m", "1.5 seconds", "500ms", "-7d", "2030-01-31T09:00:00.25Z", "9999-12-31 17:00:00+08:00"),
    "topic": _texts("order.*\norder.paid", "#.a.#.b.*\nx.a.a.b.b.订单", "a.#\na..b"),
    "headers": _texts('{"Content-Type": "text/plain", "x-a": "é\\u00e9\\ud83d\\ude42\\\\u0000"}', "null", "order-1"),
    "statement": _texts(
        "UPDATE t SET a = a + :a.b[1], c = :@key WHERE d <= (:d) AND e::text = 'it''s :x' -- :y\n;",
        "WITH x AS (SELECT $t$ :a $t$, E'\\' :b', \"q:\", `r:`, [s:]) /* /* :c */ */ INSERT INTO t VALUES (:z) # :h",
        "SELECT CASE WHEN :a BETWEEN 1 AND :b THEN -:c END /*! COMMIT */",
    ),
    "config": _configs(),
}
