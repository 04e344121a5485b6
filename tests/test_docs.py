"""Every snippet and example runs, and the benchmark reads both kinds of folder."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import accuracy
from benchmarks.synthetic import waves
from docs import reference

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run_example(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_resolve(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(SNIPPET.findall(text)), {})
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page()


def test_quickstart(run, tmp_path):
    assert re.findall(r"\[(\w+)\]", run("quickstart.py")) == ["pressure", "flow", "vibration"]
    assert (tmp_path / "alarms.png").stat().st_size > 10_000


@pytest.mark.parametrize(("sep", "timed"), [(",", True), (";", True), ("\t", True), (",", False)])
def test_quickstart_on_a_csv_leaves_its_labels_out(run, tmp_path, sep, timed):
    frame = pd.DataFrame({"value": waves(3000)[:, 0]})
    frame.loc[2000:2020, "value"] += 5
    if timed:
        frame["at"] = pd.date_range("2024", periods=3000, freq="h")
        frame["Anomaly"] = 1 * (frame.index > 2600)
    frame.to_csv(tmp_path / "data.csv", sep=sep, index=False)
    assert re.findall(r"\[(.+)\]", run("quickstart.py", "data.csv")) == ["value"]


def test_monitoring(run):
    assert run("monitoring.py").count("ongoing") == 3


def test_darts_pipeline(run):
    assert run("darts_pipeline.py").count("[demand]") == 1


def test_zero_shot(run, tiny_chronos):
    assert run("zero_shot.py", "--local-dir", tiny_chronos).count("[flow]") == 1


def test_the_benchmark_reads_official_csvs_and_ranks(tmp_path, monkeypatch, capsys):
    name, values = "001_Toy_id_1_Sensor_tr_500_1st_1000", waves(1500)[:, 0]
    labels = 1 * (abs(np.arange(1500) - 1020) < 20)
    pd.DataFrame({"Data": values + 4 * labels, "Label": labels}).to_csv(
        tmp_path / f"{name}.csv", index=False
    )
    pd.DataFrame({"Best": [1.1], "Worst": [0.0]}, [name]).to_csv(tmp_path / "published.csv")
    monkeypatch.setattr(sys, "argv", ["accuracy", str(tmp_path), "--jobs", "1"])
    accuracy.main()
    assert re.search(r"U +Toy +FOLD.*2 of 3", capsys.readouterr().out)
