"""What real libraries printed, against what they said the numbers were."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.metrics.reader import Reader
from tests.metrics.reading import SAMPLES, charts, progress, read, warnings


def sample(name):
    truth = json.loads((SAMPLES / f"{name}.json").read_text())
    return (SAMPLES / f"{name}.log").read_bytes(), truth


def close(points, **tolerance):
    return [pytest.approx(point, **tolerance) for point in points]


def shown_along_the_way(log):
    reader, shown = Reader(), []
    for line in log.splitlines(keepends=True):
        reader.feed(line)
        shown.append(progress(reader))
    return list(dict.fromkeys(filter(None, shown)))


@pytest.mark.parametrize(("name", "x"), [("hugging_face", "step"), ("hugging_face_without_bars", "epoch")])
def test_hugging_face(name, x):
    log, history = sample(name)
    found = charts(read(log))
    assert list(found)[:2] == ["loss", "eval_loss"]
    for each in ("loss", "eval_loss", "grad_norm", "learning_rate"):
        assert found[each].x == x
        assert found[each].points == close([(row[x], row[each]) for row in history if each in row], rel=1e-3)


def test_an_evaluation_bar_with_no_label_does_not_hide_the_training():
    shown = shown_along_the_way(sample("hugging_face")[0])
    assert {total for _, _, total in shown} == {36}
    assert shown[-1] == ("Step", 36, 36)


def test_lightning():
    log, truth = sample("lightning")
    found = charts(read(log))
    assert list(found) == ["train_loss", "val_loss"]
    assert found["train_loss"].points == close(enumerate(truth["train_loss"], 1), rel=5e-3)
    assert found["val_loss"].points == close(zip((8, 16, 24), truth["val_loss"], strict=True), rel=5e-3)
    assert progress(read(log)) == ("Epoch 2", 8, 8)
    assert not any("Validation" in label for label, _, _ in shown_along_the_way(log))


@pytest.mark.parametrize("name", ["keras", "keras_without_bars"])
def test_keras(name):
    log, history = sample(name)
    found = charts(read(log))
    assert set(found) == set(history)
    for each, values in history.items():
        points = dict(found[each].points)
        assert [points[step] for step in (10, 20, 30)] == pytest.approx(values, abs=1e-4)
    assert progress(read(log)) == ("Epoch 3", 10, 10)


def test_nested_tqdm_after_a_download():
    log, truth = sample("nested_tqdm")
    found = charts(read(log))
    # A bar draws a step's loss before it counts the step, and the last once more afterwards.
    assert found["loss"].points == [*enumerate(truth["loss"]), (30, truth["loss"][-1])]
    assert found["val_acc"].points == list(zip((10, 20, 30), truth["val_acc"], strict=True))
    assert progress(read(log)) == ("Epochs", 3, 3)
    assert not any("Validating" in label for label, _, _ in shown_along_the_way(log))


_PARTS = [
    b"loss=",
    b"0.5",
    b"7",
    b"nan",
    b" ",
    b"\r",
    b"\n",
    b"\x08",
    b"\x1b[A",
    b"\x1b[1m",
    b"{",
    b"}",
    b"\xe2",
]
_PARTS += [b"step ", b"epoch ", b"/", b" 3/9 [00:01<00:02, 2it/s", b", ", b"]", b"val ", b"x" * 4080]
_LOGS = st.one_of(
    st.sampled_from(sorted(SAMPLES.glob("*.log"))).map(lambda path: path.read_bytes()),
    st.lists(st.sampled_from(_PARTS), min_size=10, max_size=80).map(b"".join),
)


@settings(max_examples=100)
@given(_LOGS, st.integers(1, 200))
def test_how_the_bytes_are_split_makes_no_difference(log, size):
    whole, split = read(log), read(*(log[at : at + size] for at in range(0, len(log), size)))
    assert (charts(split), warnings(split)) == (charts(whole), warnings(whole))
    assert repr(split.progress()) == repr(whole.progress())
    for series in charts(whole).values():
        places = [x for x, _ in series.points]
        assert places == sorted(places)
