"""The shell that runs inside pods, besides the runner. $1 is always the rank's folder."""

from hub.pool.runner import RUNNER

RUNNER_TEXT = "\n".join(
    line.strip()
    for line in RUNNER.read_text().splitlines()
    if line.strip() and not line.lstrip().startswith("#")
)

# The log container's first process. It outlives SIGTERM, so that the end of the log can still be read.
# The mirror is held to 1 MiB a second: the runtime parses each line, and a flood would cost the node a core.
LOG_KEEPER = """\
mkfifo -m 666 "$1/drained"
exec 3<>"$1/drained"
if [ "$2" = mirror ]; then
  { tail -c +1 -F "$1/log" | while dd bs=65536 count=8; do sleep 0.5; done; } 2>/dev/null &
fi
trap '' TERM
read -r _ <&3
"""

DRAINED = '[ -p "$1/drained" ] && echo 1<>"$1/drained"'

_AWAIT_RUNNER = """\
tries=0
until [ -e "$1/ready" ]; do
  [ $((tries += 1)) -lt 100 ] || { echo "the runner has not started" >&2; exit 1; }
  sleep 0.05
done
"""

IS_WORKING = '[ -e "$1/code" ] || echo yes'

LOG_SIZE = 'wc -c <"$1/log"'

DISCARD = 'fallocate --punch-hole --offset "$2" --length "$3" "$1/log" 2>/dev/null || true'

STOP = _AWAIT_RUNNER + 'echo stop 1<>"$1/events"'

# $2 is the stage, and $3 the length of its script on stdin, which this protocol cannot close.
# The script appears whole or not at all, and the runner starts a stage once, so this can be repeated.
LAUNCH = (
    _AWAIT_RUNNER
    + """\
timeout 30 head -c "$3" >"$1/$2.$$"
arrived=$(wc -c <"$1/$2.$$")
[ "$arrived" -ne "$3" ] || [ -e "$1/$2" ] || mv "$1/$2.$$" "$1/$2"
rm -f "$1/$2.$$"
[ "$arrived" -eq "$3" ] || { echo "the script arrived in part" >&2; exit 1; }
echo "$2" 1<>"$1/events"
"""
)

# Writes the log from byte $2 to stdout and, once the runner has gone, its final size to stderr.
# $3 is set if the rank's container has ended: then a runner that never came has an empty log.
# A bare tail would outlive a hub that died, so this lasts only while bytes keep coming on stdin.
FOLLOW = (
    'if [ "$3" ] && [ ! -e "$1/ready" ]; then echo "size 0" >&2; exit; fi\n'
    + _AWAIT_RUNNER
    + """\
tail -c "+$(($2 + 1))" -f "$1/log" 2>/dev/null &
reader=$!
exec 3<>"$1/alive" 4<"$1/alive" 3>&-
{ while read -r _ <&4; do :; done; echo "size $(wc -c <"$1/log")" >&2; } &
waiter=$!
while [ "$(timeout 30 head -c 1)" ] && kill -0 $reader; do :; done
kill $reader $waiter 2>/dev/null
"""
)
