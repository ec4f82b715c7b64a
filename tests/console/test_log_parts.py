"""The log's modules on their own in the page, for what a whole run could show only by luck."""

# Reads the last stretch first and then each older one, as the page does, and then what is written later.
BACKWARDS = """async ([stretches, later]) => {
  const { RankLines } = await import('/console/log/lines.js');
  const bytes = (text) => new TextEncoder().encode(text);
  let offset = 0;
  const logs = stretches.map((text) => {
    const log = new RankLines(0, offset);
    log.append(bytes(text), 1);
    offset = log.end;
    return log;
  });
  const whole = logs.pop();
  for (const older of logs.reverse()) whole.prepend(older);
  whole.append(bytes(later), 2);
  return whole.lines.map((line) => line.text);
}"""

TRIMMED = """async () => {
  const { LogView } = await import('/console/log/view.js');
  const view = new LogView(() => {});
  document.body.append(view.element);
  const lines = Array.from({ length: 5000 }, (_, n) => ({ text: `line ${n}`, style: null }));
  view.draw(lines, true);
  view.draw(lines.slice(3000), true);
  return [...view.element.querySelectorAll('.lines > div')].at(-1)?.textContent;
}"""


def test_stretches_join_as_if_they_had_been_read_in_one_go(local, page):
    page.goto(local.serve().api.url)
    up = "\x1b[A"
    for stretches, later, lines in [
        (["a\n", "b\n"], "c", ["a", "b", "c"]),
        (["a\n\rbar 1\rba", "r 2\rbar 3\rb", "ar 4\rbar 5"], "\rbar 6\nb", ["a", "bar 6", "b"]),
        (["a\n\rbar 1\rba", "r 2\nb\n"], "", ["a", "bar 2", "b"]),
        (["bar 1\r", "bar 2\r"], "bar 3", ["bar 3"]),
        (["a\nlong ", "line\n"], "", ["a", "long ", "line"]),
        (
            [f"a\n\router 1\n\rinner 1{up}\n", f"\rinner 2{up}\n", f"\rinner 3{up}"],
            "",
            ["a", "outer 1", "inner 3"],
        ),
        (
            [f"a\n\router 1\n\rinner 1{up}\n", f"\rinner 2{up}\router 2\n\rinner 3{up}"],
            "\router 3\n\nb",
            ["a", "outer 3", "inner 3", "b"],
        ),
        ([f"a\n\router 1\n\rinner 1{up}\rout", "er 2\router 3"], "\n\nb", ["a", "outer 3", "inner 1", "b"]),
    ]:
        assert page.evaluate(BACKWARDS, [stretches, later]) == lines, stretches


def test_the_last_lines_stay_drawn_when_the_first_are_forgotten(local, page):
    page.goto(local.serve().api.url)
    assert page.evaluate(TRIMMED) == "line 4999"
