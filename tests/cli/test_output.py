import json
import math

from bbrnet.cli.output import print_json, print_table


def test_columns_line_up_with_wide_characters_and_missing_values(capsys):
    print_table(("site", "Dice"), [("東京", 0.91239), ("a", math.nan), ("b", -1e-9)])
    assert capsys.readouterr().out.splitlines() == [
        "site  Dice",
        "----  -----",
        "東京  0.912",
        "a     -",
        "b     0.000",
    ]


def test_json_has_no_nan(capsys):
    print_json({"dice": [math.nan, math.inf, 0.5]})
    assert json.loads(capsys.readouterr().out) == {"dice": [None, None, 0.5]}
