"""Reads what `outboxd doctor` finds."""

import secrets
from typing import Any

from .connections import PASSWORD
from .database import Database
from .outboxd import Outboxd
from .waiting import wait_until

Finding = dict[str, Any]


class Checklist:
    """One run. Every run must agree with its exit status, and give evidence and fixes but no password."""

    def __init__(self, outboxd: Outboxd, *arguments: str) -> None:
        result = outboxd.run("doctor", "--json", *arguments, expect=None)
        self.text = result.stdout + result.stderr
        self.report = result.json()
        self.findings: list[Finding] = self.report["findings"]
        failing = {"fail", "warn"} if "--strict" in arguments else {"fail"}
        self.ok = not any(each["status"] in failing for each in self.findings)
        sound = all(each["evidence"] and bool(each["fix"]) == (each["status"] != "pass") for each in self.findings)
        if not sound or self.report["ok"] != self.ok or result.returncode != int(not self.ok) or PASSWORD in self.text:
            raise AssertionError(f"exit {result.returncode}:\n{self.text}")

    def all(self, check: str, **wanted: object) -> list[Finding]:
        wanted["check"] = check
        return [each for each in self.findings if all(each[name] == value for name, value in wanted.items())]

    def expect(self, check: str, status: str, evidence: str = "", **wanted: object) -> Finding:
        """Every such finding has this status, and one has this text in its evidence."""
        found = self.all(check, **wanted)
        matching = [each for each in found if evidence in each["evidence"]]
        if not matching or any(each["status"] != status for each in found):
            raise AssertionError(f"expected {check} {wanted} to be {status} with {evidence!r}, but found {found}")
        return matching[0]


def wait_for_finding(outboxd: Outboxd, check: str, status: str, *arguments: str) -> Checklist:
    """Returns the first run in which all findings of the check have that status."""
    seen: list[Finding] = []

    def attempt() -> Checklist | None:
        checklist = Checklist(outboxd, *arguments)
        seen[:] = checklist.all(check)
        return checklist if {each["status"] for each in seen} == {status} else None

    try:
        return wait_until(attempt, f"{check} to be {status}")
    except TimeoutError as error:
        error.add_note(str(seen))
        raise


def account_with(outboxd: Outboxd, database: Database, role: str) -> str:
    """Makes a user with just the rights that `init --grants` gives the role, and returns its name."""
    name = f"user_{secrets.token_hex(4)}"
    database.query(
        f"CREATE USER {name} {'PASSWORD' if database.dialect == 'postgres' else 'IDENTIFIED BY'} '{PASSWORD}'"
    )
    for line in outboxd.run("init", "--grants", "--db", database.url).stdout.splitlines():
        if line.startswith("GRANT") and line.endswith(f" TO {role};"):
            database.query(line.replace(f" TO {role};", f" TO {name}"))
    return name
