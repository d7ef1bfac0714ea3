"""Schemathesis makes calls from the served OpenAPI file, good and bad, and holds the answers against it."""

import subprocess
import sys

import pytest

from tests.support.operating import DIES_AT_ONCE, REJECTED, message_id

# Left out: that every call which fits the file succeeds. The file cannot say which names exist.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
    "unsupported_method",
    "ignored_auth",
]
EXAMPLES = 12


@pytest.mark.engines("sqlite")
def test_answers_fit_the_openapi_file(lab, outboxd, database, receiver, api, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.chdir(lab.directory)
    receiver.respond = lambda _: REJECTED
    lab.configure(database, receiver, {"hook": DIES_AT_ONCE}, api=api.settings)
    messages = database.enqueue_many(3, keys=2)
    outboxd.start()
    database.wait_for_status(2, status="DEAD")
    receiver.respond = lambda _: 204
    known = message_id(database, messages[0])

    import schemathesis  # Here, or every worker would spend a second on it.

    schema = schemathesis.openapi.from_dict(api.get("/openapi.json"))
    schema.validate()
    dry = {"dry_run": True}
    for method, path, arguments in [
        ("GET", "/v1/status", {}),
        ("GET", "/v1/messages/{id}", {"path_parameters": {"id": known}}),
        ("GET", "/v1/messages", {"query": {"key": "key-0"}}),
        ("GET", "/v1/dead", {"query": {"limit": 1}}),
        ("GET", "/v1/dead/summary", {}),
        ("POST", "/v1/dead/replay", {"body": dry | {"all": True}}),
        ("POST", "/v1/dead/discard", {"body": dry | {"all": True}}),
        *(
            ("POST", f"/v1/routes/{{name}}/{verb}", {"path_parameters": {"name": "hook"}, "body": dry | more})
            for verb, more in [("pause", {}), ("resume", {}), ("apply", {}), ("drop", {}), ("rewind", {"to": known})]
        ),
    ]:
        case = schema[path][method].Case(**arguments)
        answer = case.call(base_url=api.url, headers={"Authorization": f"Bearer {api.token}"})
        assert answer.status_code == 200, answer.text
        schema[path][method].validate_response(answer)

    run = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {api.token}", "--checks", ",".join(CHECKS)),
            *("--phases", "fuzzing", "--max-examples", str(EXAMPLES), "--seed", "1", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--no-shrink", "--no-color"),
        ],
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr
