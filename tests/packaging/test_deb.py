"""Installs the packages in a bare Debian of their own, which has only what they depend on."""

import os
import re
import subprocess

import pytest

pytestmark = pytest.mark.timeout(1800)

AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]


@pytest.fixture(scope="module")
def packages(clone):
    subprocess.run(["make", "deb"], cwd=clone, check=True)
    return {path.name.partition("_")[0]: path for path in (clone / "build-deb").glob("*.deb")}


@pytest.fixture(scope="module")
def system(packages, tmp_path_factory):
    root = tmp_path_factory.mktemp("debian") / "root"
    includes = [f"--include={each}" for each in ("systemd-standalone-sysusers", "systemd-standalone-tmpfiles")]
    includes += [f"--include={packages[name]}" for name in ("outboxd", "liboutbox0", "liboutbox-dev")]
    options = ["--quiet", "--variant=essential", "--dpkgopt=force-unsafe-io"]
    options += ["--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount"]
    try:
        subprocess.run([*AS_ROOT, "mmdebstrap", *options, *includes, "bookworm", root], check=True)
        yield root
    finally:
        subprocess.run([*AS_ROOT, "rm", "-rf", "--one-file-system", root], check=True)


def inside(system, script, user="root"):
    command = [
        *AS_ROOT,
        "chroot",
        f"--userspec={user}",
        system,
        "env",
        "-i",
        "PATH=/usr/bin:/bin",
        "bash",
        "-ec",
        script,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_units_command_delivers_as_its_user(system, receiver):
    unit = dict(re.findall(r"^(\w+)=(.*)", inside(system, "cat /lib/systemd/system/outboxd.service"), re.MULTILINE))
    config = "/etc/outboxd/outboxd.yaml"
    inside(system, f"""echo 'routes: {{hook: {{http: {{url: "{receiver.url}"}}}}}}' >>{config}""")
    script = f"outboxd init --config {config}; outboxd send --config {config} order.created packaged"
    inside(system, f"{script}; {unit['ExecStart']} --drain", user=unit["User"])
    assert receiver.bodies() == [b"packaged"]
    inside(system, f"test -x {unit['ExecReload'].split()[0]}")


def test_config_is_hidden_from_other_users_and_service_is_off(system):
    inside(system, "test -d /etc/outboxd; test ! -r /etc/outboxd/outboxd.yaml", user="nobody")
    assert inside(system, "find /etc/systemd -name 'outboxd*'") == ""


def test_unit_is_valid_and_hardened(system, tmp_path):
    unit = tmp_path / "outboxd.service"
    unit.write_text((system / "lib/systemd/system/outboxd.service").read_text().replace("=/usr/", f"={system}/usr/"))
    verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "outboxd" not in verified.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)


@pytest.mark.parametrize(("page", "text"), [("man1/outboxd.1", "--dry-run"), ("man5/outboxd.yaml.5", "max_retries")])
def test_man_page_renders(system, page, text):
    command = ["man", "--warnings", "--no-hyphenation", "-E", "ascii", "-l", system / f"usr/share/man/{page}.gz"]
    shown = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MANWIDTH": "120"})
    assert (shown.returncode, shown.stderr) == (0, "")
    assert text in shown.stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("st", "status"),
        ("dead ''", "discard list replay"),
        ("archive ''", "export"),
        ("--config my.yaml route re", "resume rewind"),
        ("run --dr", "--drain"),
        ("dead replay --route sms --dr", "--dry-run"),
        ("--config ''", ""),
        ("status ''", ""),
    ],
)
def test_completion_offers_what_fits(system, line, offered):
    script = f"""set +e; . /usr/share/bash-completion/completions/outboxd
        COMP_WORDS=(outboxd {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _outboxd; echo "${{COMPREPLY[*]}}" """
    assert inside(system, script).strip() == offered


def test_program_links_against_the_packaged_library(system, clone):
    [pkgconfig] = system.glob("usr/lib/*/pkgconfig/outbox-postgres.pc")
    flags = [f"-I{system}/usr/include", "-I/usr/include/postgresql", f"-L{pkgconfig.parents[1]}"]
    program = system / "tmp/producer"
    subprocess.run(
        ["cc", clone / "examples/c/producer.c", *flags, "-loutbox-postgres", "-loutbox", "-lpq", "-o", program],
        check=True,
    )
    assert "not found" not in inside(system, "ldd /tmp/producer")
    assert "liboutbox.so.0 => /" in inside(system, "ldd /tmp/producer")


def test_lintian_finds_no_error(packages):
    subprocess.run(["lintian", "--fail-on", "error", *packages.values()], check=True)
