import subprocess

import pytest

from tests.support.processes import ROOT


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """What is committed, as a newcomer would get it."""
    directory = tmp_path_factory.mktemp("clone") / "outboxd"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), directory], check=True)
    return directory
