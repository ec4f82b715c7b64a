from hypothesis import given
from hypothesis import strategies as st

from hub.model.markers import DONE, ERROR, OVERLAP, START, Marks, scan

logs = st.lists(st.sampled_from([START, DONE, ERROR, b"111", b"Done", b"\n", b"x" * 20])).map(b"".join)


@given(logs, st.lists(st.integers(0, 200)))
def test_where_a_log_is_cut_makes_no_difference(log, cuts):
    marks = Marks()
    for end in [*sorted(cuts), len(log)]:
        begin = max(0, marks.scanned - OVERLAP)
        marks = scan(marks, log[begin:end], begin)
    assert marks == scan(Marks(), log, 0) == scan(marks, log, 0)


def test_done_and_error_count_only_after_the_start_marker():
    assert scan(Marks(), ERROR + DONE, 0) == Marks(19)
    assert scan(Marks(), ERROR + START + b"Err111 " + DONE + DONE, 0) == Marks(47, start=9, done=27)
