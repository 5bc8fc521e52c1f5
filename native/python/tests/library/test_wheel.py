"""The wheel by itself, in an environment with no other package, and the examples in the docs."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import ECHO, ROOT, Lab

import allcall

(WHEEL,) = Path(sys.prefix).glob("allcall-*.whl")
DEMO_PORTS = range(7701, 7706)


@pytest.fixture(scope="module")
def programs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("clean")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--quiet",
        "--disable-pip-version-check",
        "--python",
        str(folder / "bin/python"),
    ]
    subprocess.run([*pip, "install", "--no-index", WHEEL], check=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def fleet(programs: Path) -> Iterator[list[str]]:
    with subprocess.Popen([programs / "allcall", "demo", "--serve", "--port", "0"], stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield process.stdout.readline().decode().strip().split(",")
        process.kill()


def run_examples(python: Path | str, page: str, fleet: list[str], most: int | None = None) -> None:
    """Runs as one program the page's blocks of Python that say what they print, in comments that start with `# >`."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    source = "".join([block for block in blocks if "# >" in block][:most])
    for port, address in zip(DEMO_PORTS, fleet, strict=True):
        source = source.replace(f"127.0.0.1:{port}", address)
    shown = re.findall(r"# > ?(.*)", source)
    assert shown
    assert subprocess.check_output([python, "-c", source], text=True, timeout=120).splitlines() == shown


def test_it_is_one_abi3_wheel() -> None:
    assert "-cp310-abi3-" in WHEEL.name


def test_it_has_the_notices_of_its_crates_and_of_its_page() -> None:
    with zipfile.ZipFile(WHEEL) as wheel:
        (name,) = [name for name in wheel.namelist() if name.endswith(".dist-info/licenses/THIRD-PARTY-NOTICES.txt")]
        notices = wheel.read(name).decode()
    for package in ["pyo3", "tokio", "wasm-bindgen", "@dagrejs/dagre", "@dagrejs/graphlib"]:
        assert re.search(rf"^{package} [\d.]+: LICENSE", notices, re.MULTILINE), package


def test_the_command_runs_a_job_and_serves_the_page(programs: Path) -> None:
    subprocess.run([ROOT / "tests/installed", "--page", programs / "allcall"], check=True, timeout=120)


@pytest.mark.parametrize("page", ["docs/guides/python.md", "native/python/README.md"])
def test_the_first_example_needs_no_other_package(programs: Path, fleet: list[str], page: str) -> None:
    run_examples(programs / "python", page, fleet, most=1)


@pytest.mark.parametrize(
    "page", ["docs/guides/python.md", "native/python/README.md", "docs/python.md", "docs/sharding.md"]
)
def test_the_examples_print_what_they_say(fleet: list[str], page: str) -> None:
    run_examples(sys.executable, page, fleet)


def test_a_flow_gives_the_same_outputs_as_from_the_command(programs: Path, fleet: list[str]) -> None:
    file = ROOT / "native/cli/src/demo/search.yaml"
    feeds = ["--feed", f"router={fleet[0]}", "--feed", "query=tea"]
    line = json.loads(subprocess.check_output([programs / "allcall", "graph", "run", file, *feeds], timeout=120))
    assert allcall.Client().run(allcall.Flow(file), {"router": fleet[0], "query": "tea"}) == line["outputs"]
    assert (len(line["outputs"]["top"]), line["outputs"]["failed"]) == (10, [fleet[4]])


def test_the_command_runs_the_demo(programs: Path) -> None:
    assert "SERVING" in subprocess.check_output([programs / "allcall", "demo"], text=True, timeout=120)


def test_the_command_has_its_stdin_and_its_exit_statuses(programs: Path, lab: Lab) -> None:
    def call(*words: str, rows: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run([programs / "allcall", *words], input=rows, capture_output=True, text=True, check=False)

    piped = call("call", lab.address, ECHO, "--requests", "-", rows='{"id": 1}\n{"id": 2}\n')
    assert (piped.returncode, re.findall(r'"response":(.*?}),', piped.stdout)) == (0, ['{"id":1}', '{"id":2}'])
    assert [call("call", lab.dead, ECHO).returncode, call("call", "--nonsense").returncode] == [1, 2]
    assert "Usage: allcall " in call("--help").stdout
    assert ECHO in call("completions", "bash", "--line", f"allcall call {lab.address} lab.Lab/E").stdout


def test_the_command_writes_its_rows_when_it_is_interrupted(programs: Path, lab: Lab) -> None:
    command = [str(programs / "allcall"), "call", lab.address, ECHO, "-d", '{"delay_ms": 60000}']
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lab.wait_until(lambda seen: seen.running)
        process.send_signal(signal.SIGINT)
        rows, errors = process.communicate(timeout=30)
    assert (process.returncode, errors) == (130, "") and '"status":"CANCELLED"' in rows


def test_its_types_hold_for_a_program_that_uses_it(programs: Path, tmp_path: Path) -> None:
    (tmp_path / "program.py").write_text(
        "import allcall\n"
        "client = allcall.Client(concurrency='auto', timeout=5.0)\n"
        "status: str = client.gather(['a:1'], 'a.B/C', {'id': 7}, retries=2)[0].status\n"
        "allcall.Client(timeuot=5.0)\n"
        "number: int = client.call('a:1', 'a.B/C', b'').status\n"
    )
    mypy = [os.environ["LINTERS_PYTHON"], "-m", "mypy", "--strict", "--python-executable", str(programs / "python")]
    said = subprocess.run([*mypy, "program.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=False).stdout
    assert re.findall(r"program.py:(\d+): error", said) == ["4", "5"], said
