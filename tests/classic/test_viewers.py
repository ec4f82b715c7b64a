"""Many viewers, replay and `offset`."""

from tests.support.floods import START


def numbers(first, last):
    return [f"{n}\n" for n in range(first, last + 1)]


def test_every_viewer_gets_everything_and_closing_one_changes_nothing(local):
    hub = local.serve()
    viewers = [hub.join() for _ in range(20)]
    with hub.join().start(f"{local.gate()}; seq 300") as starter:
        starter.expect(10, 12)
    local.open()
    for viewer in viewers:
        viewer.until(13)
        assert (viewer.codes, viewer.lines) == ([10, 12, 13], numbers(1, 300))


def test_a_late_viewer_gets_the_last_5000_lines_and_then_live_ones(local):
    hub = local.serve()
    hub.join().start(f"seq 6000; printf 60; {local.gate()}; echo 01").until_line("6000")
    late = hub.join()
    local.open()
    late.until(13)
    assert (late.greeting["type"], late.greeting["content"]["log"]) == (12, "111Start111\n")
    assert late.lines == numbers(1001, 6001)

    afterwards = hub.join()
    assert afterwards.greeting["type"] == 13
    afterwards.expect_quiet()


def test_an_offset_gives_exactly_the_lines_after_it(local):
    hub = local.serve()
    first = hub.join().start(f"echo é; seq 6000; {local.gate()}; echo last")
    assert first.expect(10, 12, 3)["offset"] == len(START + "é\n".encode())
    position = first.position
    first.until_line("6000")

    while_running = hub.join(offset=position["offset"])
    local.open()
    first.until(13)
    for console in (while_running, hub.join(**position)):
        console.until(13)
        assert (console.greeting["type"], console.codes) == (12, [13])
        assert console.lines == [*numbers(1, 6000), "last\n"]

    at_the_end = hub.join(**first.position)
    assert at_the_end.greeting["type"] == 12
    at_the_end.expect(13)


def test_a_viewer_of_an_earlier_run_goes_on_to_the_later_ones(local):
    hub = local.serve()
    console = hub.join()
    console.start("echo one; exit 1").until(14)
    console.start("echo two").until(13)

    behind = hub.join(run=1, offset=0)
    behind.expect(3, 14, 10, 12, 3, 13)
    assert behind.lines == ["one\n", "two\n"]
    assert behind.position["run"] == 2
    assert "has no run 3" in hub.join(run=3, offset=0).greeting["content"]["log"]
    assert "beyond the log" in hub.join(offset=10**6).greeting["content"]["log"]


def test_a_marker_counts_only_after_the_start_marker_and_earlier_lines_are_not_sent(local):
    entry = f"echo 111Err111; echo setup; echo '-- 111Start111 --'; {local.gate()}; echo seen"
    hub = local.serve_profile(entry=entry)
    console = hub.join().start()
    assert console.expect(10, 12)["log"] == "-- 111Start111 --\n"
    late = hub.join()
    local.open()
    for viewer in (console, late):
        viewer.expect(3, 13)
        assert viewer.lines == ["seen\n"]
