"""Trial, label and score files as spreadsheets and other benchmarks write them."""

import csv
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws.errors import InputError
from kws.io.trials import Trial, read_labels, read_scores, read_trials, write_scores, write_table

PLAIN = "id,enroll_txt,label\n007,null,1\nb,NA,0\nc,小爱同学,1\n"
SAVED_FORMS = {
    "plain": PLAIN,
    "bom and crlf": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "header case": PLAIN.replace("id,enroll_txt,label", "ID,Enroll Txt,Label"),
    "spaces": PLAIN.replace(",", " , "),
    "empty rows": PLAIN.replace("\n", "\n,,\n\n"),
    "title": 'Trials of the 5" speaker; draft,,\n\n' + PLAIN,
    "extra columns": "".join(f"x,{line},y,\n" for line in PLAIN.splitlines()),
    "booleans": PLAIN.replace(",1", ",TRUE").replace(",0", ",False"),
}


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_alike(table, form):
    labels = read_labels(table(SAVED_FORMS[form]))
    assert [(t.id, t.enroll_txt, t.label) for t in labels] == [("007", "null", 1), ("b", "NA", 0), ("c", "小爱同学", 1)]


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_other_encodings_must_be_named(table, encoding):
    with pytest.raises(InputError, match=r"list\.csv: not UTF-8.*--encoding"):
        read_trials(path := table(PLAIN, encoding))
    assert read_trials(path, encoding)[2].enroll_txt == "小爱同学"


def test_audio_is_named_by_the_id_unless_the_list_names_it(table):
    assert read_trials(table("id,enroll_txt\np,hi\n")) == [Trial("p", 2, "hi", ("p_enroll.wav",), "p_query.wav")]
    assert read_trials(table("id,enroll_txt,enroll_audio,query_audio\np,,a.wav | b.wav,q.mp3\nr,hi,,q.mp3\n")) == [
        Trial("p", 2, "", ("a.wav", "b.wav"), "q.mp3"),
        Trial("r", 3, "hi", (), "q.mp3"),
    ]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (
            (
                "anchor,anchor_spk,anchor_text,anchor_dur,comparison,comparison_spk,comparison_text,comparison_dur,"
                "type,target,class\ne.wav,1,on,0.5,q.wav,2,off,0.5,diffspk_hardneg,0,1\n"
            ),
            "diffspk_hardneg",
        ),
        ("off,q.wav,on,e.wav,0,hard\n", "hard"),
        ("Query_text,Query_wav,Support_text,Support_wav,label,type\noff,q.wav,on,e.wav,0,hard\n", "hard"),
        ("query_text,anchor_text,match_label,query_audio,anchor_audio\noff,on,False,q.wav,e.wav\n", ""),
    ],
    ids=["libriphrase", "wenetphrase", "wenetphrase with header", "pob"],
)
def test_other_benchmarks(table, text, kind):
    (trial,) = read_labels(table(text))
    assert (trial.id, trial.enroll_txt, trial.enroll_audio) == ("pair_000001", "on", ("e.wav",))
    assert (trial.query_txt, trial.query_audio, trial.label, trial.kind) == ("off", "q.wav", 0, kind)


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_trials, "title\nid,enroll_txt\na,x\n\na,y\n", "row 5: id 'a' is already in row 3"),
        (read_trials, "id,enroll_txt\n,x\n", "row 2: the id is missing"),
        (read_trials, "id,enroll_txt\na,hello, world\n", "row 2: more cells"),
        (read_trials, "id,enroll_txt,,\na,hello, world\n", "row 2: more cells"),
        (read_trials, 'id,enroll_txt\na,"open\nb,x\n', "row 2: a quotation mark"),
        (read_trials, "id,enroll_txt,ID\na,x,b\n", "row 1: two columns"),
        (read_trials, "id,enroll_txt\n", "no trials"),
        (read_trials, "", "expected a header"),
        (read_labels, "off,q.wav,on,e.wav,2,hard\noff,q.wav,on,e.wav,0,hard\n", "row 1: label must be 1 or 0"),
        (read_labels, "id,enroll_txt\na,x\n", "no label column"),
        (read_labels, "id,label,snr\na,1,loud\n", "row 2: snr must be a number"),
        (read_labels, 'id,label,snr\na,1,"1,250"\n', "row 2: snr 1,250 is ambiguous"),
        (read_scores, "id,posterior\na,nan\n", "row 2: posterior must be a number"),
        (read_scores, "id,posterior\na,1.5\n", "row 2: posterior must be from 0 to 1"),
    ],
)
def test_faults_name_the_file_and_row(table, reader, text, message):
    with pytest.raises(InputError, match=rf"list\.csv.*{message}"):
        reader(table(text))


def test_decimal_commas(table):
    assert read_scores(table("id;posterior\na;0,125\nb;1,5E-07\n")) == {"a": 0.125, "b": 1.5e-7}


def test_snr_as_people_type_it(table):
    labels = read_labels(table("id;label;snr\na;1;−３\nb;1;NaN\nc;1;2,125\n"))
    assert [label.snr for label in labels] == [-3, None, 2.125]


def test_an_unscored_trial_cannot_pass_for_a_score(tmp_path):
    write_scores(path := tmp_path / "scores.csv", ["a", "b"], [0.5, math.nan])
    with pytest.raises(InputError, match="row 3"):
        read_scores(path)


def test_text_is_not_written_as_a_formula(tmp_path):
    write_table(path := tmp_path / "out.csv", list("abcde"), [["=1+1", "@x", "-A1", "-3.5", -2]])
    assert list(csv.reader(path.read_text().splitlines()))[1] == ["'=1+1", "'@x", "'-A1", "-3.5", "-2"]


CELLS = st.text("a小'\",;=+-@1 \t\n", min_size=1).filter(lambda cell: cell == cell.strip())


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.dictionaries(CELLS, st.floats(0, 1), min_size=1))
def test_ids_and_scores_come_back_exactly(tmp_path_factory, scores):
    write_scores(path := tmp_path_factory.getbasetemp() / "round_trip.csv", scores, scores.values())
    assert list(read_scores(path).items()) == list(scores.items())
