"""TLS to the database is verified when asked for, and never falls back to plaintext."""

import pytest

from tests.support import Authority
from tests.support.connections import PASSWORD

pytestmark = [pytest.mark.engines("postgres", "mysql"), pytest.mark.no_audit]

OPTION_NAMES = {
    "postgres": {"mode": "sslmode", "ca": "sslrootcert", "cert": "sslcert", "key": "sslkey"},
    "mysql": {"mode": "ssl-mode", "ca": "ssl-ca", "cert": "ssl-cert", "key": "ssl-key"},
}
MYSQL_MODES = {"require": "REQUIRED", "verify-ca": "VERIFY_CA", "verify-full": "VERIFY_IDENTITY"}


@pytest.fixture
def connect(lab, outboxd):
    """Runs init, which must exit with `expect`. Returns its errors and all that it sent to the server."""

    def run(database, expect, host="127.0.0.1", **options):
        if database.dialect == "mysql" and "mode" in options:
            options["mode"] = MYSQL_MODES[options["mode"]]
        named = {OPTION_NAMES[database.dialect][name]: value for name, value in options.items()}
        sent = bytearray()
        proxy = lab.proxy(database.address.port)
        proxy.rule = lambda packet: sent.extend(packet.data)
        url = database.url_with(host=host, port=proxy.port, options=named)
        errors = outboxd.run("init", "--db", url, expect=expect).stderr
        assert PASSWORD not in errors
        assert PASSWORD.encode() not in sent
        assert expect == 0 or "hint: " in errors
        return errors, bytes(sent)

    return run


def test_server_certificate_is_checked_as_far_as_the_mode_says(lab, engine, authority, connect):
    database = lab.database(lab.server(engine, tls=authority.issue(alt_names="DNS:localhost")), init=False)
    ours, stranger = authority.ca_file, Authority(lab.directory).ca_file
    for expect, options in [
        (0, {}),
        (0, {"mode": "require"}),
        (0, {"mode": "verify-ca", "ca": ours}),
        (0, {"mode": "verify-full", "ca": ours, "host": "localhost"}),
        (1, {"mode": "verify-full", "ca": ours}),
        (1, {"mode": "verify-full", "ca": stranger, "host": "localhost"}),
        (1, {"mode": "verify-full", "host": "localhost"}),
        (1, {"mode": "verify-ca", "ca": stranger}),
        (1, {"mode": "require", "ca": stranger}),
        (1, {"mode": "verify-ca", "ca": lab.directory / "missing.pem"}),
    ]:
        _, sent = connect(database, expect, **options)
        assert database.name.encode() not in sent, options


def test_client_certificate_is_presented(lab, engine, authority, connect):
    server = lab.server(engine, tls=authority.issue())
    database = lab.database(server, init=False)
    if engine.dialect == "mysql":
        database.query("ALTER USER outbox REQUIRE X509")
    else:
        (server.data / "pg_hba.conf").write_text(
            "local all all trust\nhostssl all all all scram-sha-256 clientcert=verify-ca\n"
        )
        server.restart()
    client = authority.issue("client")
    connect(database, 1, mode="verify-full", ca=authority.ca_file)
    connect(database, 0, mode="verify-full", ca=authority.ca_file, cert=client.cert_file, key=client.key_file)


@pytest.mark.parametrize("mode", MYSQL_MODES)
def test_server_without_tls_is_refused_before_logging_in(empty_database, authority, connect, mode):
    errors, sent = connect(empty_database, 1, mode=mode, **({} if mode == "require" else {"ca": authority.ca_file}))
    assert "TLS is required" in errors or "does not support SSL" in errors
    assert b"outbox" not in sent


def test_first_login_without_tls_does_not_show_the_password(lab, server, connect):
    """With nothing cached yet, caching_sha2_password needs the password itself."""
    database = lab.database(server, init=False)
    _, sent = connect(database, 0)
    assert database.name.encode() in sent
