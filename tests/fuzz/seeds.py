"""Each fuzzer's first inputs: valid ones that between them use the whole grammar."""

import base64
import hmac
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
api: {listen: "[::1]:7480", token: 0123456789abcdef}
half: {database: shop, checks: {a: {database: shop}, b: {http: {url: "http://h"}}}}
transactions: {database: other, define: {t: [{database: shop, statements: [{run: x}]}, {http: {url: "http://h"}}]}}
feeds: {f: {into: shop, kafka: {brokers: a, topics: [t], group: g}}}
reconcile: {r: {database: shop, query: SELECT 1, topics: a}}
"""


def _configs() -> list[bytes]:
    sinks = [
        {"rocketmq": {"name_servers": ["a:1;[::1]", "b"], "topic": "t", "access_key": "a", "secret_key": "s"}},
        {"kafka": {"brokers": "a:1,b", "topic": "t", "properties": {"acks": "all"}}},
        {"rabbitmq": {"url": "amqps://u:p%2F@[::1]:1/v%2F", "exchange": "", "cert_file": "c"}},
        {"http": {"url": "http://h", "dead_on": [400], "version": 2}},
    ]
    small = (json.dumps({"databases": {"d": {"url": "mysql://h/d"}}, "routes": {"r": sink}}) for sink in sinks)
    return [text.encode() for text in (CONFIG, *small)]


def _amqp_frame(kind: int, content: bytes) -> bytes:
    return struct.pack(">BHI", kind, 1, len(content)) + content + b"\xce"


def _short(text: bytes) -> bytes:
    return bytes([len(text)]) + text


def _long(text: bytes) -> bytes:
    return struct.pack(">I", len(text)) + text


def _amqp_streams() -> list[bytes]:
    def method(class_id: int, method_id: int, fields: bytes) -> bytes:
        return _amqp_frame(1, struct.pack(">HH", class_id, method_id) + fields)

    widths = zip("tbBsuIilLTfdDV", [1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 4, 8, 5, 0], strict=True)
    numbers = b"".join(kind.encode() + b"\1" * width for kind, width in widths)
    headers = {
        b"cloudEvents_type": b"S" + _long(b"order.paid"),
        b"cloudEvents_subject": b"x" + _long(b"\xff\0"),
        b"idempotency-key": b"S" + _long(b"order.paid:A%201"),
        b"x-death": b"F" + _long(_short(b"all") + b"A" + _long(numbers)),
    }
    table = _long(b"".join(_short(name) + value for name, value in headers.items()))
    message_id = _short(b"00000000-0000-7000-8000-000000000001")
    properties = b"\xa0\xa0" + _short(b"text/plain") + table + message_id + _short(b"type")
    content = _amqp_frame(2, struct.pack(">HHQ", 60, 0, 2) + properties) + _amqp_frame(3, b"{}")
    tag = struct.pack(">Q", 2) + b"\1"
    place = _short(b"exchange") + _short(b"key")
    return [
        method(60, 60, _short(b"consumer") + tag + place) + content,
        method(60, 50, b"\1\x38" + _short(b"NO_ROUTE") + place) + content + method(60, 80, tag),
        method(60, 120, tag) + method(20, 40, b"\1\x96" + _short(b"too large") + bytes(4)),
    ]


def _webhook() -> str:
    signature = base64.b64encode(hmac.digest(b"secret", b"id.1700000001.{}", "sha256")).decode()
    return f"id\n1700000001\nv2,x v1,{signature}\nwhsec_c2VjcmV0\n{{}}"


def _postgres_values() -> list[bytes]:
    def numeric(weight: int, sign: int, *digits: int) -> bytes:
        return struct.pack(f">hhHh{len(digits)}h", len(digits), weight, sign, 0, *digits)

    numerics = [numeric(0, 0), numeric(-1, 0, 5000), numeric(3, 0, 12), numeric(4, 0x4000, 922, 3372, 368, 5477, 5808)]
    return [*numerics, numeric(0, 0xC000), b"\1", *(struct.pack(f">{width}", -2) for width in "hiq")]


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
        "(SELECT id FROM t WHERE at BETWEEN :since AND :until_unix)",
    ),
    "config": _configs(),
    "text": _texts(
        "c2VjcmV0IQ==",
        "0190a5c0-7f00-7004-8000-000000000001",
        "outboxd:1f:2:0:t-1",
        "route a: 订单",
        "order.paid:A%201",
    ),
    "url": _texts(
        "postgresql://u:p%40@a:1,[::1]:2/db?sslmode=require&connect_timeout=1",
        "mysql://u:p@h:3306/db?ssl-mode=VERIFY_CA&ssl-ca=ca.pem",
        "sqlite:///a.db",
        "http://u:s3cret@订单.example.:8080/a b/t0ken0?k=v#f\nno T0KEN0 here",
        "http://[fe80::1%25eth0]/",
    ),
    "http_answer": _texts(
        'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"a": [0.0]}',
        "HTTP/1.1 503 No\r\nRetry-After: 30\r\nTransfer-Encoding: chunked\r\n\r\n6\r\ns3cret\r\n0\r\n\r\n",
        "HTTP/1.0 429\nretry-after: Wed, 21 Oct 2099 07:28:00 GMT\n\nuntil the end",
        "HTTP/1.1 204 No Content\r\nContent-Length: 1\r\n\r\n",
    ),
    "plan": _texts(
        "Sort Key: id\n  ->  Index Scan Backward using i on t a\n  Index Cond: (id > 1)\nSeq Scan on u",
        "1|SIMPLE|t|range|i|i|8||12|Using filesort\n1|SIMPLE|t||index|i|i|8||12|100.0|",
        "2|0|0|SEARCH t USING COVERING INDEX i (a>?)\n3|0|0|SCAN u\n4|0|0|USE TEMP B-TREE FOR ORDER BY",
    ),
    "postgres_result": _postgres_values(),
    "place": _texts("shop/3/9223372036854775807", "shop/1/1700000000000000/order-1/paid/shop", "shop/0/0/a/"),
    "values": _texts("-12.50e-3", "9223372036854775808", "0.0E400", '"1e2"', '" .5"', "true", "null", '{"a": [1]}'),
    "transaction": _texts(r'{"name": "p\u0061y", "params": {"z": null, "a": {"b": [1.5, "\""]}}}'),
    "send": _texts(
        '\ufeff{"topic": "a", "msg_key": 7, "payload": {"n": 1.10}, "headers": {"a": "b"}}\r\n\n',
        '{"topic": "a", "idempotency_key": null, "payload_bytes": "/w==", "deliver_at": "2030-01-31T09:00:00Z"}',
    ),
    "command_line": _texts(
        "--db=sqlite:a\nsend\n--header\na=b\n--deliver-at\n+10m\n--\n-topic\n-1",
        "dead\nreplay\n-h",
        "help\nroute",
        "-p=x",
        "-=",
    ),
    "api_call": _texts(
        "GET\n/v1/dead\nroute=a%20b&limit=5&since=-2h\n",
        'POST\n/v1/dead/replay\n\n{"ids": ["a"], "dry_run": true}',
        'POST\n/v1/routes/a/rewind\n\n{"to": "2030-01-31T09:00:00Z"}',
        'PUT\n/v1/half/a%2Fb\n\n{"topic": "a"}',
    ),
    "webhook": _texts(_webhook()),
    "amqp": _amqp_streams(),
}
