import pytest

from bbrnet import Site
from tests.data.builders import problems, write_site
from tests.data.layouts.examples import by_split

CLEAN = """case,patient,split,view,spacing_x_mm,spacing_y_mm
a,007,train,2CH,0.3,0.15
b,007,train,4CH,0.3,0.15
c,08,val,2CH,,
010,9,test,2CH,0.3,0.15
"""
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.3", '"0,3"').replace("0.15", '"0,15"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "long words": CLEAN.replace("val", "Validation").replace("patient", "Patient ID").replace("_x_mm", " X (mm)"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,,,,,\n"),
    "title": "sep=,\nOur cases\n\n" + CLEAN,
    "file names": CLEAN.replace("\na,", "\nimages\\a.png,").replace("\nb,", "\nb.PNG,"),
    "a number without its zeros": CLEAN.replace("010", "10"),
    "two copies joined": CLEAN + CLEAN,
    "split on a patient's first line only": CLEAN.replace("train,4CH", ",4CH"),
}


@pytest.fixture
def folder(tmp_path):
    return write_site(tmp_path, names=["a", "b", "c", "010"])


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(folder, form):
    (folder / "cases.csv").write_bytes(SAVED[form].encode())
    site = Site.open(folder)
    assert not site.problems
    assert site.splits == {"007": "train", "08": "val", "9": "test"}
    assert [(c.name, c.patient, c.spacing, c.columns) for c in site.cases] == [
        ("010", "9", (0.15, 0.3), {"view": "2CH"}),
        ("a", "007", (0.15, 0.3), {"view": "2CH"}),
        ("b", "007", (0.15, 0.3), {"view": "4CH"}),
        ("c", "08", None, {"view": "2CH"}),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("train,4CH", "test,4CH", "patient 007 is in two splits"),
        ("b,007", "b,7", "'007' and '7'"),
        ("b,007", "b,", "line 3: case b has no patient"),
        ("b,007", "b,1.23E+11", "rounded"),
        ("\nb,", "\nx,", "line 3: no image is named 'x'"),
        ("\nb,", "\nx,", "b.png: has no line in cases.csv"),
        ("\nb,", "\na,", "listed twice"),
        ("val", "holdout", "line 4: the split 'holdout'"),
        ("split", "splt", "none named split"),
        ("_mm", "_cm", "none named spacing_"),
        ("view", "split", "column split twice"),
        ("case,", "name,", "no header line"),
        ("4CH,0.3,0.15", "4CH,0,3,0,15", "line 3 has more cells"),
        ("4CH,0.3,0.15", "4CH,0.3,", "line 3: spacing"),
        ("4CH,0.3", "4CH,308", "line 3: spacing"),
        ("4CH", '"4CH', "quote"),
    ],
)
def test_a_table_that_could_mislead_is_refused_with_its_cause(folder, old, new, cause):
    (folder / "cases.csv").write_text(CLEAN.replace(old, new))
    assert cause in problems(folder)


def test_a_workbook_is_not_passed_over_in_silence(folder):
    (folder / "cases.xlsx").write_bytes(b"PK")
    assert "Save it as cases.csv" in problems(folder)


def test_patients_with_no_split_are_trained_on_and_the_site_says_so(folder):
    (folder / "cases.csv").write_text(CLEAN.replace("test", ""))
    site = Site.open(folder)
    assert site.splits["9"] == "train"
    assert "no split for 1 patients" in site.notes[0]


def test_a_table_in_a_subfolder_of_cases_is_not_passed_over_in_silence(tmp_path):
    for split, name in (("train", "a"), ("test", "b")):
        (write_site(tmp_path / split, None, names=name) / "cases.csv").write_text(f"case,patient\n{name},p\n")
    assert [problem.file for problem in Site.open(tmp_path).problems] == sorted(map(str, tmp_path.glob("*/cases.csv")))
    (tmp_path / "cases.csv").write_text("case,patient\na,p\nb,q\n")
    assert not Site.open(tmp_path).problems


def test_empty_splits_are_counted_in_a_table_with_no_patient_column(folder):
    (folder / "cases.csv").write_text("case,split\na,train\nb,test\nc,\n010,\n")
    assert "no split for 2 patients" in Site.open(folder).notes[0]


@pytest.mark.parametrize("title", ["Cases", "cases,,,,,"])
def test_a_title_named_like_a_column_is_not_the_header(folder, title):
    (folder / "cases.csv").write_text(f"{title}\n{CLEAN}")
    assert Site.open(folder).splits == {"007": "train", "08": "val", "9": "test"}
    (folder / "cases.csv").write_text(f"{title}\na\nb\n")
    assert not Site.open(folder).problems


def test_a_case_is_found_by_its_path_where_file_names_repeat(tmp_path):
    by_split(tmp_path)
    (tmp_path / "cases.csv").write_text("file,patient\ntest/images/1.png,p\ntrain/images/1.png,q\nval/images/1.png,r\n")
    assert Site.open(tmp_path).splits == {"p": "test", "q": "train", "r": "val"}


def test_another_column_may_repeat_the_folders_splits_but_not_differ(tmp_path):
    by_split(tmp_path)
    (tmp_path / "cases.csv").write_text("case,group\ntest/1,Test\ntrain/1,Training\n")
    assert not problems(tmp_path)
    (tmp_path / "cases.csv").write_text("case,group\ntest/1,Test\ntrain/1,Test\n")
    assert "none named split" in problems(tmp_path)


def test_a_spacing_column_that_is_not_used_is_named(folder):
    (folder / "cases.csv").write_text("case,PixelSpacing\na,0.3\n")
    assert "pixel_spacing sets no spacing" in Site.open(folder).notes[0]
