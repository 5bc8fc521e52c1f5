"""The installed wheel, and the examples in the manual."""

import importlib.metadata
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Cluster
from servers import ALLCALL, ROOT

import allcall


@pytest.fixture(scope="module")
def fleet() -> Iterator[None]:
    """The demo servers, on the ports that the manual names."""
    with subprocess.Popen([ALLCALL, "demo", "--serve"], stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        yield
        process.kill()


def example(page: str, language: str, word: str) -> str:
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return str(next(block for block in blocks if word in block))


def test_the_wheel_has_its_licence_and_types_and_no_tests() -> None:
    assert Path(allcall.__file__).is_relative_to(sys.prefix)
    wheel = importlib.metadata.distribution("allcall")
    files = {str(file) for file in wheel.files or []}
    assert {"allcall/py.typed", "allcall/xla/messages.binpb"} <= files
    assert not [file for file in files if "test" in file]
    assert wheel.read_text("licenses/LICENSE") == (ROOT / "LICENSE").read_text()
    assert subprocess.check_output([ALLCALL, "--version"], text=True).split() == ["allcall", wheel.version]


def test_one_command_runs_a_batch_on_a_local_cluster() -> None:
    command = [Path(sys.executable).with_name("allcall-local-cluster"), "--allcall", ALLCALL, "--calls", "300"]
    lines = subprocess.check_output(command, text=True, timeout=300).splitlines()
    assert lines[-3:] == [f"/job:allcall/task:{task}: 80 OK, 20 UNAVAILABLE" for task in range(3)]


@pytest.mark.usefixtures("fleet")
def test_the_python_example_prints_what_it_says(cluster: Cluster, capsys: pytest.CaptureFixture[str]) -> None:
    source = example("docs/tensorflow/cluster.md", "python", "try_rpc")
    exec(source.replace("127.0.0.1:2222", cluster.master), {})
    assert capsys.readouterr().out.strip() == source.rsplit("# ", 1)[1].strip()


@pytest.mark.usefixtures("fleet")
def test_the_slurm_script_covers_its_input_once(tmp_path: Path) -> None:
    script = example("docs/sharding.md", "sh", "#SBATCH").replace("store.internal:443", "127.0.0.1:7701")
    (tmp_path / "users.csv").write_text("key,value\n" + "".join(f"k{n},v\n" for n in range(10)))
    variables = os.environ | {"PATH": f"{Path(ALLCALL).parent}:{os.environ['PATH']}", "SLURM_ARRAY_TASK_COUNT": "3"}
    # The first task is requeued.
    for task in "0120":
        subprocess.run(["sh", "-c", script], cwd=tmp_path, env=variables | {"SLURM_ARRAY_TASK_ID": task}, check=True)
    rows = "".join(file.read_text() for file in tmp_path.glob("*.jsonl"))
    assert sorted(map(int, re.findall(r'"index":(\d+)', rows))) == list(range(10))
