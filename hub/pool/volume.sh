#!/bin/sh
# Reads a session's volume, and nothing outside it. POSIX sh, with coreutils or BusyBox.
#
#   volume.sh ROOT list PATH DEPTH   a record for PATH, and for all in it down to that depth
#   volume.sh ROOT send LENGTH       runs the `send` lines on stdin, which are that long together
#
# A record is `MODE SIZE MTIME INODE NAME//TARGET//` and a newline, since no name can hold `//`. TARGET is
# where a link leads, from the root. It exits 3 if there is no such path, and 4 if a file has changed.

export LC_ALL=C
root=$(cd "$1" 2>/dev/null && pwd -P) || exit 3
facts='%f %s %Y %i'

inside() {
  case $1/ in "$root"/*) ;; *) return 1 ;; esac
}

# Links that dangle or lead out of the volume are left out.
# shellcheck disable=SC2016
describe_links='
  root=$1 facts=$2; shift 2
  for link; do
    real=$(readlink -f "$link") && said=$(stat -L -c "$facts" "$link" 2>/dev/null) || continue
    case $real/ in "$root"/*) printf "%s %s//.%s//\n" "$said" "$link" "${real#"$root"}" ;; esac
  done'

list() {
  real=$(readlink -f "$root/$1") || exit 3
  inside "$real" && [ -e "$real" ] || exit 3
  printf '%s .//.%s//\n' "$(stat -c "$facts" "$real")" "${real#"$root"}"
  [ -d "$real" ] || return 0
  cd "$real" && inside "$(pwd -P)" || exit 3
  find . -mindepth 1 -maxdepth "$2" ! -type l -exec stat -c "$facts %n////" {} +
  find . -mindepth 1 -maxdepth "$2" -type l -exec sh -c "$describe_links" sh "$root" "$facts" {} +
  return 0
}

# A file that has only grown, as a log does, still holds what was listed.
is_as_listed() {
  now=$(stat -L -c '%i %Y %s' "/proc/$$/fd/3")
  [ "$now" = "$1 $2 $3" ] || { [ "${now%% *}" = "$1" ] && [ "${now##* }" -gt "$3" ]; }
}

# OFFSET LENGTH INODE MTIME SIZE PATH. It checks the file that it has opened, since a name can be swapped.
send() {
  [ -f "$root/$6" ] || exit 4
  exec 3<"$root/$6"
  inside "$(readlink "/proc/$$/fd/3")" && is_as_listed "$3" "$4" "$5" || exit 4
  if [ "$1" = 0 ]; then head -c "$2"; else tail -c "+$(($1 + 1))" | head -c "$2"; fi <&3
  is_as_listed "$3" "$4" "$5" || exit 4
}

case $2 in
  list) list "$3" "$4" ;;
  send) eval "$(timeout 60 head -c "$3")" ;;
esac
