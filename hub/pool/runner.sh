#!/bin/sh
# The first process of every rank. POSIX sh, because images differ.
#
#   runner.sh FOLDER ROLE GRACE NOTE
#
# Everything reaches it as a line on the pipe FOLDER/events. `job`, `init` and `prepare` run the script
# of that name in FOLDER, each at most once, in a process group of its own. `stop` ends them.
# Output goes to FOLDER/log. FOLDER/alive has a writer for as long as the log can grow.
# FOLDER/code appears when the job has ended, before its output is drained.
# The file NOTE gets a line for each of these: `init_failed CODE`; `oom`, if the kernel has killed a process
# for its memory; and either `ended TIME`, if the job ended by itself, or `stopped`.

folder=$1 role=$2 grace=$3 note=$4

# The first lines of a stage. It names its group before it looks for `stopping`, and `stop` does the
# reverse, so no stage slips past a stop. It empties the script's file, which may hold secrets.
# shellcheck disable=SC2016
prologue='
  exec >"$1/output" 2>&1 </dev/null
  echo $$ >"$1/$2.group"
  [ ! -e "$1/stopping" ] || exit 143
  set -- "$@" "$(cat "$1/$2")"
  : >"$1/$2"
  eval "$4"'

# Succeeds if any process got the signal.
signal_stages() {
  reached=1
  for file in "$folder"/*.group; do
    { read -r group <"$file" && kill "-$1" "-$group"; } 2>/dev/null && reached=0
  done
  return $reached
}

# Under cgroup v1 the container outlives such a kill, and Kubernetes may not notice it.
count_oom_kills() {
  kills=0
  for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ -r "$file" ] || continue
    while read -r name count; do [ "$name" != oom_kill ] || kills=$count; done <"$file"
  done
}

note_end() {
  count_oom_kills
  { [ "$kills" = "$earlier_kills" ] || echo oom; echo "$1"; } 2>/dev/null >>"$note"
}

run_stage() {
  exec 6>&- 8>&-
  trap : TERM
  # A shell makes its background children ignore SIGINT; undo that where env can.
  signals=--default-signal=INT,QUIT
  env $signals true 2>/dev/null || signals=
  env $signals setsid sh -c "$prologue" sh "$folder" "$1" "$(command -v bash || echo sh)" 7>&-
  echo "$1_exited $?" >&7
  # Forget the group once it is empty, because its number will be used again.
  read -r group <"$folder/$1.group"
  while kill -0 "-$group" 2>/dev/null; do sleep 1; done
  rm -f "$folder/$1.group"
}

start() {
  case "$claimed" in *"$1"*) return ;; esac
  claimed="$claimed $1"
  [ "$1" != job ] || busy=1
  run_stage "$1" &
}

# The grace is for the whole group: a wrapping shell dies at once while the trainer still saves its work.
stop() {
  [ ! -e "$folder/stopping" ] || return
  : >"$folder/stopping"
  note_end stopped
  signal_stages TERM
  sleep "$grace" 8>&- &
  timer=$!
  while signal_stages 0 && kill -0 "$timer" 2>/dev/null; do sleep 0.05; done
  signal_stages KILL
  [ "$busy" ] || code=${idle:-143}
}

on_job_exited() {
  busy=
  if [ "$role" = worker ] && [ "$1" = 0 ] && [ ! -e "$folder/stopping" ]; then idle=0; else code=$1; fi
  [ -z "$code" ] || [ -e "$folder/stopping" ] || note_end "ended $(date +%s.%N)"
}

# What the job left running gets a second to finish its output.
drain() {
  exec 8>&-
  (sleep 1; signal_stages KILL; sleep 2; kill -KILL "$copier") 2>/dev/null &
  while wait "$copier" 2>/dev/null; [ $? = 143 ]; do :; done
}

supervise() {
  exec 9>&-
  # Slurm sends SIGTERM to every process, and the job's last words must still reach the log.
  trap : TERM
  # Through a pipe, since a job that opens /dev/stdout would truncate a file.
  (trap '' TERM; exec cat "$folder/output") >&6 &
  copier=$!
  exec 8>"$folder/output"
  claimed='' busy='' idle='' code=''
  count_oom_kills
  earlier_kills=$kills
  while [ -z "$code" ]; do
    read -r event value <&7 || continue
    case $event in
      job | init | prepare) start "$event" ;;
      job_exited) on_job_exited "$value" ;;
      prepare_exited) [ -e "$folder/prepared" ] || echo "failed broke off getting its code" >"$folder/prepared" ;;
      init_failed) echo "init_failed $value" >>"$note"; stop ;;
      stop) stop ;;
    esac
  done
  echo "$code" >"$folder/code"
  drain
  if [ "$role" = command ]; then
    if [ "$code" = 0 ]; then echo 111Done111; else echo 111Err111; fi >&6
  fi
  return "$code"
}

for pipe in events alive output; do
  [ -p "$folder/$pipe" ] || mkfifo -m 666 "$folder/$pipe" || exit 126
done
exec 6>>"$folder/log" 7<>"$folder/events" 9<>"$folder/alive"
trap 'echo stop >&7' TERM
if [ "$role" = command ]; then echo 111Start111; fi >&6
: >"$folder/ready"

# In a pod this is process 1, which must stay in `wait` to reap orphans.
supervise &
supervisor=$!
waited=137
while kill -0 "$supervisor" 2>/dev/null; do wait "$supervisor"; waited=$?; done
read -r code <"$folder/code" || code=$waited  # on a full disk the file is empty
exit "$code"
