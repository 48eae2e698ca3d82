import json
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from deq_rul import InputError, Predictor
from deq_rul.estimators.base import State

MODELS = Path(__file__).parent / "models"


def test_a_save_that_dies_leaves_the_last_model_whole(predictor, worn, tmp_path, monkeypatch):
    predictor.save(tmp_path)
    values, arrays = predictor.model.states["network"]
    changed = State(values, {name: array * 1.1 for name, array in arrays.items()})
    other = Predictor(replace(predictor.model, states=predictor.model.states | {"network": changed}))
    write_bytes = Path.write_bytes

    def die_half_way(path, content):
        write_bytes(path, content[: len(content) // 2] if path.name.endswith("model.json") else content)
        if path.name.endswith("model.json"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Path, "write_bytes", die_half_way)
        other.save(tmp_path)
    assert_frame_equal(Predictor.load(tmp_path).predict(worn), predictor.predict(worn))
    other.save(tmp_path)
    assert_frame_equal(Predictor.load(tmp_path).predict(worn), other.predict(worn))
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]


def test_a_models_files_are_as_readable_as_any_other(predictor, tmp_path):
    predictor.save(tmp_path)
    (tmp_path / "other").touch()
    assert len({stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}) == 1


def test_a_damaged_or_newer_model_is_refused_with_the_cause(predictor, tmp_path):
    with pytest.raises(InputError, match=r"holds no model\.json"):
        Predictor.load(tmp_path)
    predictor.save(tmp_path)
    manifest = tmp_path / "model.json"
    whole = manifest.read_text()
    manifest.write_text(json.dumps(json.loads(whole), indent=2))
    Predictor.load(tmp_path)  # the layout of the text does not count
    next(tmp_path.glob("*.safetensors")).write_bytes(b"half")
    cases = [
        (whole, r"safetensors in .* checksum"),
        (whole.replace('"horizon": 120', '"horizon": 128'), r"model\.json in .* checksum"),
        (whole[:100], "damaged"),
        ("[]", "damaged"),
        (json.dumps(json.loads(whole) | {"format_version": 3}), "Upgrade"),
    ]
    for text, cause in cases:
        manifest.write_text(text)
        with pytest.raises(InputError, match=cause):
            Predictor.load(tmp_path)


@pytest.mark.parametrize("name", ["format_1", "format_1_paper"])
def test_a_model_of_format_1_keeps_its_answers_and_is_saved_as_format_2(name, tmp_path):
    units = pd.read_csv(MODELS / "format_1/units.csv")
    expected = pd.read_csv(MODELS / name / "expected.csv")
    migrated = Predictor.load(MODELS / name)
    answers = migrated.predict(units, spans=[30], uncapped=True)
    kept = ["unit", "cycle", "rul", "status"]
    assert_frame_equal(answers[kept], expected[kept], atol=0.01, check_dtype=False)
    assert ((answers["lower"] < answers["rul"]) & (answers["rul"] < answers["upper"])).all()
    assert len(migrated.plan(units, lead_time=20, failure_cost=10)) == 3

    migrated.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 2
    assert_frame_equal(Predictor.load(tmp_path).predict(units, spans=[30], uncapped=True), answers)


def test_a_dated_model_of_format_1_keeps_its_order_of_day_and_month(tmp_path):
    folder = shutil.copytree(MODELS / "format_1", tmp_path / "dated")
    stored = json.loads((folder / "model.json").read_text())
    calendar = {"seconds": 86_400, "step": 1, "day_first": True}
    stored["origin"]["layout"] |= {"time_unit": "days", "calendar": calendar}
    (folder / "model.json").write_text(json.dumps(stored))

    units = pd.read_csv(folder / "units.csv").query("cycle <= 12")
    answers = Predictor.load(folder).predict(units.assign(cycle=units["cycle"].map("{:02}/01/2024".format)))
    expected = Predictor.load(MODELS / "format_1").predict(units)
    assert answers["cycle"].dt.day.tolist() == expected["cycle"].tolist()
    assert_frame_equal(answers.drop(columns="cycle"), expected.drop(columns="cycle"))
