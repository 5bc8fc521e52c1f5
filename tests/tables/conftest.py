"""The command in a folder of its own, and `lab.proto` on grpcio."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ECHO = "lab.Lab/Echo"


class Command:
    program = os.environ["TESTED_ALLCALL"]

    def run(self, *words, status=0, stdin=None):
        done = subprocess.run(
            [self.program, *map(str, words)], input=stdin, capture_output=True, timeout=240, check=False
        )
        done.stderr = done.stderr.decode()
        assert done.returncode == status, (done.stdout[:2000], done.stderr)
        return done

    def rows(self, *words, **options):
        return [json.loads(line) for line in self.run(*words, **options).stdout.splitlines()]


class Lab(Command):
    def __init__(self, address):
        self.address = address
        self.echo = ["call", address, ECHO, "--proto-names"]

    def responses(self, *words, **options):
        return [row.get("response") for row in self.rows(*self.echo, *words, **options)]

    def refusal(self, *words):
        return self.run(*self.echo, *words, status=2).stderr

    def seen(self):
        """The id of each request since the last look, in order."""
        (row,) = self.rows("call", self.address, "lab.Lab/Look", "--default-values")
        self.run("call", self.address, "lab.Lab/Reset")
        return sorted(row["response"]["ids"])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def allcall():
    return Command()


@pytest.fixture(scope="session")
def lab_address(tmp_path_factory):
    serve = Path(__file__).parents[1] / "fixtures/lab/serve.py"
    command = [os.environ["GRPCIO_PYTHON"], serve, tmp_path_factory.mktemp("lab")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"127.0.0.1:{int(process.stdout.readline().split()[0])}"
        process.kill()


@pytest.fixture
def lab(lab_address):
    lab = Lab(lab_address)
    lab.seen()
    return lab
