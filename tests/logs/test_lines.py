from hypothesis import given
from hypothesis import strategies as st

from hub.logs.files import LogFolder
from hub.logs.lines import LineCutter, line_around, readable_end, start_of_last_lines
from hub.model.markers import DONE

parts = st.sampled_from([b"\n", b"x", b"y" * 25, "€😀".encode(), b" " + DONE])


@given(st.lists(parts, max_size=60).map(b"".join), st.integers(1, 90))
def test_cutting_loses_nothing_and_splits_no_character_or_marker(log, chunk):
    cutter = LineCutter(longest=32)
    lines = [line for at in range(0, len(log), chunk) for line in cutter.feed(log[at : at + chunk])]
    lines += cutter.flush()

    assert "".join(line.decode() for line in lines) == log.decode()
    assert all(0 < len(line) <= 32 and b"\n" not in line[:-1] for line in lines)
    assert sum(line.count(DONE) for line in lines) == log.count(DONE)
    assert {line for line in log.splitlines(keepends=True) if len(line) <= 32} <= set(lines)


async def test_reading_backwards(tmp_path):
    log = LogFolder(tmp_path).get("run", 0)
    await log.append(b"".join(b"%099d\n" % n for n in range(3000)) + b"111Err111\npartial")

    assert await start_of_last_lines(log, 2001) == 100_000
    assert await start_of_last_lines(log, 2001, floor=150_000) == 150_000
    assert await start_of_last_lines(log, 5000) == 0
    assert await line_around(log, 250) == b"%099d\n" % 2
    assert readable_end(await log.end()).endswith(f"\n{2999:099d}\npartial")


async def test_a_log_resumes_from_its_length_and_is_shared(tmp_path):
    await LogFolder(tmp_path).get("run", 0).append(b"one")
    folder = LogFolder(tmp_path)
    reader = folder.get("run", 0)
    await folder.get("run", 0).append(b"two")
    assert await reader.read(2, 100) == b"etwo"


def test_a_readable_end_has_no_markers_and_only_a_bars_last_state():
    assert readable_end(b"111Start111\n 1%\r 2%\r\n\nboom\r\n111Err111\n") == " 2%\nboom"
