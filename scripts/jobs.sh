# shellcheck shell=bash disable=SC2154 # the script that sources this one sets $work
# Runs commands side by side, and keeps their output apart.

# in_background NAME COMMAND... runs it in a process group of its own.
in_background() {
  local name=$1
  shift
  set -m
  "$@" </dev/null >"$work/$name.log" 2>&1 &
  set +m
  echo "$!" >"$work/$name.job"
}

# finish NAME waits for it, prints its output and returns its status.
finish() {
  local status=0
  wait "$(cat "$work/$1.job")" || status=$?
  rm "$work/$1.job"
  cat "$work/$1.log"
  return "$status"
}

stop_jobs() {
  local file
  for file in "$work"/*.job; do
    if [[ -f $file ]]; then kill -- "-$(cat "$file")" 2>/dev/null || true; fi
  done
}
