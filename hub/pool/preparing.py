"""The stage that gives a rank its code, and what it leaves behind."""

from pathlib import Path
from shlex import quote
from typing import NamedTuple
from urllib.parse import urlsplit

from hub.model.job import Job

_FUNCTIONS = Path(__file__).with_name("prepare.sh").read_text()

# $2 is the length of the upload on stdin. It appears whole or not at all, so this can be repeated.
RECEIVE = """\
timeout 600 head -c "$2" >"$1/upload.$$"
[ "$(wc -c <"$1/upload.$$")" -eq "$2" ] || { rm "$1/upload.$$"; exit 1; }
mv "$1/upload.$$" "$1/upload"
"""
AWAIT = """\
tries=0
until [ -e "$1/prepared" ] || [ $((tries += 1)) -gt 20 ]; do sleep 0.05; done
head -c 4000 "$1/prepared" 2>/dev/null
"""


class Prepared(NamedTuple):
    commit: str | None
    failure: str | None


def prepare_script(job: Job, exports: list[str], secret: str | None) -> str:
    assert job.code
    code, calls = job.code, [["enter"]]
    if code.git and secret:
        url = urlsplit(code.git if code.git.startswith("http") else "")
        calls.append(["sign_in", secret.strip(), f"{url.scheme or 'https'}://{url.netloc or 'invalid'}"])
    calls.append(["check_out", code.git, code.ref, code.commit or ""] if code.git else ["unpack"])
    calls += [["require", path] for path in (job.benchmark.requires if job.benchmark else ())]
    return "\n".join([*exports, _FUNCTIONS, *(" ".join(map(quote, call)) for call in calls), "succeed\n"])


def read_prepared(said: bytes) -> Prepared | None:
    word, _, rest = said.decode(errors="replace").strip().partition(" ")
    if not word:
        return None
    return Prepared(rest or None, None) if word == "ok" else Prepared(None, rest or "cannot get its code")
