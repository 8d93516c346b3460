"""Nothing private reaches the store, the site or an export, with the inventory long gone."""

import json
import shutil

import yaml

from harness.cli import main
from harness.errors import RackError
from harness.results.cell import Api, Cell, Outcome
from harness.results.store import Store
from harness.transport.adb import AdbTransport
from harness.transport.ssh import SshTransport
from tests.project import Project
from tests.rack import Rack

TOKENS = {"HF_TOKEN": "hf_madeup1", "CI_TOKEN": "ci-madeup2", "PASSED": "madeup3a4b5c6d7e"}
SERIAL = "ZY22QRSTUV"
WORKLOAD = """
name: engine
versions: {1: {path: v}}
workloads:
  - name: prints
    command: sh -c 'echo "[$HF_TOKEN] [$CI_TOKEN] [$PASSED] [$OTHER] [$GGML_X]"; exit 1'
    pass_env: [PASSED, GGML_*]
    proof: ok
    api: opencl
"""
CASES = """
def test_quotes_a_token(opencl):
    raise OSError(f"cannot log in with {os.environ['CI_TOKEN']}")
"""


class RackProject(Project):
    rack = None

    def popen(self, command, env, **options):
        return self.rack.popen(command, {"HARNESS_DEVICE_TIMEOUT": "6"} | env, **options)


def publish(capsys, root):
    """The site, and beside it each export of `harness matrix`."""
    assert main(["report", "--source", "--out", "public/site"]) == 0
    capsys.readouterr()
    for form in ("table", "markdown", "json", "csv", "junit"):
        main(["matrix", "--format", form])
        printed = capsys.readouterr().out
        assert "phone" in printed
        (root / f"public/matrix.{form}").write_text(printed)


def holding(folder, words):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [
        (path.name, word) for path in files for word in words if word.encode() in path.read_bytes()
    ]


def test_real_errors_and_logs_give_nothing_away(tmp_path, monkeypatch, capsys):
    project = RackProject(tmp_path / "project", inventory=None)
    project.cases(CASES)
    project.write("cases/engine/subject.yaml", WORKLOAD)
    (project.root / "cases/engine/v").mkdir()
    with Rack(tmp_path / "rack", phones=1, boards=1, drivers=False) as rack:
        project.rack, (server,), (board,) = rack, rack.servers, rack.boards
        devices = {
            "phone": {"adb": SERIAL, "adb_server": server.address},
            "no-server": {"adb": "127.0.0.1:7998", "adb_server": "127.0.0.1:6998"},
            "refused": {"ssh": f"mallory@{board.address}"},
            "cpu": {"software": "default", "env": {"HF_TOKEN": TOKENS["HF_TOKEN"]}},
        }
        project.write("devices.yaml", yaml.safe_dump({"devices": devices}))
        variables = {"OTHER": "unasked", "GGML_X": "asked"} | TOKENS | {"HF_TOKEN": ""}
        project.pytest("--retries=0", "--reconnect-timeout=0", status=1, env=variables)

        # The same errors as release 0.1.0 stored them, which is as they are raised.
        monkeypatch.setenv("PATH", rack.path)
        raised = {}
        for name, transport in [
            ("phone", AdbTransport("phone", SERIAL, server.outside)),
            ("refused", SshTransport("refused", f"mallory@{board.address}")),
        ]:
            try:
                transport.run("true")
            except RackError as error:
                raised[name] = str(error)
    private = [SERIAL, "mallory", board.address, "127.0.0.1", "unasked", *TOKENS.values()]
    assert holding(project.root / "results", private) == []

    (project.root / "devices.yaml").unlink()
    monkeypatch.chdir(project.root)
    publish(capsys, project.root)
    assert holding(project.root / "public", private) == []
    cells = json.loads((project.root / "public/site/cells.json").read_text())
    said = {}
    for cell in cells:
        said[cell["device"]] = said.get(cell["device"], "") + cell["message"] + cell["log"]
    assert "(adb [serial]): it is not attached" in said["phone"]
    assert "the adb server at [host] cannot be reached" in said["no-server"]
    assert "[user]@[host]: Permission denied" in said["refused"]
    assert "[[secret]] [] [[secret]] [] [asked]" in said["cpu"]
    assert "cannot log in with [secret]" in said["cpu"]

    shutil.rmtree("results")
    with Store("results").writer("old") as writer:
        for name, message in raised.items():
            key = {"run": "old", "device": name, "case": "a.cl", "api": Api.OPENCL}
            writer.add_cell(Cell(**key, outcome=Outcome.ERROR, message=message))
        key["device"] = "cpu"
        said = f"it printed {TOKENS['HF_TOKEN']}"
        writer.add_cell(Cell(**key, outcome=Outcome.FAIL, message=said, log=said))
    monkeypatch.setenv("HF_TOKEN", TOKENS["HF_TOKEN"])
    assert {word for _, word in holding(project.root / "results", private)} >= {SERIAL, "mallory"}
    publish(capsys, project.root)
    found = holding(project.root / "public", [*private, "madeup", server.outside])
    # The table is for the rack's own terminal, and shows an old log's words as they are.
    assert set(found) == {("matrix.table", "madeup"), ("matrix.table", TOKENS["HF_TOKEN"])}
