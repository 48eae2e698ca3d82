import io
import logging

import numpy as np
import pandas as pd
import pytest

from deq_rul.errors import InputError
from deq_rul.fleet.layout import Hints
from deq_rul.importing import files, limits, nasa
from deq_rul.importing.convert import to_lives
from deq_rul.importing.files import read_table
from deq_rul.importing.proposal import propose_layout
from deq_rul.importing.tables import Tables

PLAIN = "pump,hours,heat,flow\n007,1,1.5,9\n007,2,2.25,7\n7,1,1.75,8\n7,2,1.25,9\nNA,1,3.5,4\n"


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    frame = read_table([path])
    return to_lives(Tables(frame), propose_layout(Tables(frame), Hints(event="none")), purpose="train")


def assert_plain(fleet):
    assert fleet.units.tolist() == ["007", "7", "NA"]
    assert fleet.age.tolist() == [1, 2, 1, 2, 1]
    assert fleet.values.tolist() == [[1.5, 9], [2.25, 7], [1.75, 8], [1.25, 9], [3.5, 4]]


SPELLINGS = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "title": "Pump report,,,\n\n# Exported: today\n" + PLAIN,
    "empty rows": PLAIN.replace("\n7,1", "\n\n  \n7,1") + ",,,\n",
    "units row": PLAIN.replace("flow\n", "flow\n,h,K,l/s\n"),
    "dashes for units": PLAIN.replace("flow\n", "flow\n,-,-,-\n"),
    "total": PLAIN + "Total,,10.25,37\n",
    "upper case": PLAIN.upper(),
    "set out with spaces": PLAIN.replace(",", "   "),
    "spaces": PLAIN.replace(",", ", "),
    "index": "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(PLAIN.splitlines())),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table_read_alike(tmp_path, spelling):
    assert_plain(read(tmp_path / "a.csv", SPELLINGS[spelling]))


def test_excel_parquet_and_the_route_for_large_files_read_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGE_BYTES", 0)
    assert_plain(read(tmp_path / "a.csv", PLAIN))
    frame = pd.read_csv(tmp_path / "a.csv", dtype={"pump": str}, keep_default_na=False)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Exported": ["today"]}).to_excel(book, sheet_name="Cover")
        frame.to_excel(book, sheet_name="Readings", startrow=2)
    frame.to_parquet(tmp_path / "a.parquet")
    assert_plain(read(tmp_path / "a.xlsx"))
    assert_plain(read(tmp_path / "a.parquet"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n" + PLAIN.replace("\n7,1,1.75", "\n\n \n7,1,2 K"), r"a.csv, row 7, column 'heat': '2 K'"),
        (PLAIN + "7,2,1.25,5\n", r"a.csv, row 5 and .*a.csv, row 7 .* column 'flow'"),
        (PLAIN + "8,1", "a.csv, line 7 has 2 cells"),
        (bytes(range(256)), "not text"),
        (PLAIN.replace("heat", "flow"), "called 'flow'"),
        (PLAIN.replace("3.5", "1e60"), "row 6, column 'heat'.*too large"),
        ("pump,hours,heat\n", "no rows"),
        ("1,2,3\n1,3,4\n", "Add a header"),
        ("", "is empty"),
    ],
)
def test_faults_are_named_with_their_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", content)


@pytest.mark.parametrize("what", ["rows", "columns", "bytes", "files"])
def test_limits(tmp_path, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 0)
    with pytest.raises(InputError, match=f"{what} or more, and the limit is 0"):
        read(tmp_path / "a.csv", PLAIN)


def test_a_folder_with_a_file_a_unit_and_missing_cells(tmp_path, caplog):
    (tmp_path / "b.csv").write_text("heat,flow\n1.5,inf\n,3.5\n0.5,2.5\n")
    (tmp_path / "007.csv").write_text("HEAT\n2.5\n1.5\n")
    with caplog.at_level(logging.INFO):
        fleet = read(tmp_path)
    assert fleet.units.tolist() == ["007", "b"]
    assert fleet.age.tolist() == [1, 2, 1, 2, 3]
    assert np.isnan(fleet.values).sum(axis=0).tolist() == [1, 3]
    assert "HEAT 1, flow 3" in caplog.text


def test_a_model_fitted_on_a_folder_reads_a_table_and_the_reverse(tmp_path):
    (folder := tmp_path / "fleet").mkdir()
    for name in "ab":
        (folder / f"{name}.csv").write_text("hours,heat,flow\n1,1.5,2\n2,0.5,7\n")
    (table := tmp_path / "all.csv").write_text(PLAIN)
    for fitted, given, units in [(folder, table, ["007", "7", "NA"]), (table, folder, ["a", "b"])]:
        layout = propose_layout(Tables(read_table([fitted])), Hints(event="none"))
        fleet = to_lives(Tables(read_table([given], layout.unit)), layout, purpose="audit")
        assert fleet.units.tolist() == units


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings(tmp_path, encoding):
    fleet = read(tmp_path / "a.csv", PLAIN.replace("heat", "heat (°C)").encode(encoding))
    assert_plain(fleet)
    assert fleet.columns == ("heat (°C)", "flow")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip"])
def test_compressed_files(tmp_path, name):
    pd.read_csv(io.StringIO(PLAIN), dtype=str, keep_default_na=False).to_csv(tmp_path / name, index=False)
    assert_plain(read(tmp_path / name))
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path / name, (tmp_path / name).read_bytes()[:40])


def test_nasas_columns_in_a_csv_with_no_header(tmp_path):
    (path := tmp_path / "a.csv").write_text("".join(f"1,{cycle}{',0.5' * 24},,\n" for cycle in (1, 2)))
    assert list(read_table([path]))[:26] == list(nasa.COLUMNS) and len(read_table([path])) == 2


@pytest.mark.parametrize("large_bytes", [0, files.LARGE_BYTES])
def test_a_historians_states_are_missing_and_counted_by_word(tmp_path, caplog, monkeypatch, large_bytes):
    monkeypatch.setattr(files, "LARGE_BYTES", large_bytes)
    with caplog.at_level(logging.INFO):
        fleet = read(
            tmp_path / "a.csv",
            PLAIN.replace("1.5,", "No Data,").replace("1.75", "No Data").replace("3.5", "I/O Timeout"),
        )
    assert list(np.isnan(fleet.values[:, 0])) == [True, False, True, False, True]
    assert "'No Data' 2, 'I/O Timeout' 1" in caplog.text


def test_a_name_with_a_non_breaking_space_is_one_unit(tmp_path):
    fleet = read(tmp_path / "a.csv", PLAIN.replace("007,1", "P\u00a01,1").replace("007,2", "P 1,2"))
    assert fleet.units.tolist() == ["P 1", "7", "NA"]


def test_decimal_commas_typed_as_text_in_a_workbook(tmp_path):
    frame = pd.read_csv(io.StringIO(PLAIN), dtype={"pump": str}, keep_default_na=False)
    frame.assign(heat=["1,5", "2,25", 1.75, "1,25", 3.5]).to_excel(tmp_path / "a.xlsx", index=False)
    assert_plain(read(tmp_path / "a.xlsx"))


def test_a_file_with_far_too_many_rows_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "rows", 1000)
    with pytest.raises(InputError, match="rows or more"):
        read(tmp_path / "a.csv", PLAIN + "cut off\n" + "7,2,1.25,9\n" * 5000)
