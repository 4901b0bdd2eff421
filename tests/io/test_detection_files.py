"""Detections as JSON lines, CTM and Audacity labels."""

import json

import pytest

from kws.errors import InputError
from kws.io.detections import Detection, PhoneEvidence, format_detection, read_detections

FOUND = Detection("hey 小爱", 1.25, 2.0, 0.99999999, "HH EY", (PhoneEvidence("HH", 1.25, 1.5, 0.5, "F", None),))
LINE = format_detection(FOUND, "a.wav", "jsonl")


def test_styles():
    assert json.loads(LINE) == {"audio": "a.wav", "keyword": "hey 小爱", "start": 1.25, "end": 2, "score": 0.99999999}
    assert "小爱" in LINE
    assert format_detection(FOUND, "day 1/my call.wav", "ctm") == "my_call 1 1.250 0.750 hey_小爱 1.0000"
    assert format_detection(FOUND, "a.wav", "audacity") == "1.250\t2.000\they 小爱 1.00"


def test_details_come_back(tmp_path):
    (path := tmp_path / "found.jsonl").write_text(format_detection(FOUND, "a.wav", "jsonl", True) + "\n\n", "utf-8")
    assert read_detections(path) == [FOUND]


@pytest.mark.parametrize(
    "line", [LINE[:30], "[]", "7", '{"keyword": "a"}', LINE.replace("1.25", "NaN"), LINE.replace("a.wav", "b.wav")]
)
def test_bad_lines_name_their_row(tmp_path, line):
    (path := tmp_path / "found.jsonl").write_text(f"{LINE}\n{line}\n", "utf-8")
    with pytest.raises(InputError, match=r"found\.jsonl, row 2"):
        read_detections(path)
