#!/bin/bash
# Runs Ferry's cases and benchmarks on this machine's GPU, beside the CUDA versions, within 8 minutes.
# It runs the archives that lie beside it. Logs go to the folder given as the argument, if there is one.
set -u
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
logs=${1:-$work}
mkdir "$work/bench" && : >"$work/bench/sizes"
for archive in "$(dirname "$0")"/*.tar.xz; do
  tar -xJf "$archive" -C "$work" || exit 1
done
shopt -s nullglob
export FERRY_DEVICE=cuda NO_COLOR=1 LD_LIBRARY_PATH=$work/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
passed=0 failed=0

fail() {
  echo "FAIL $1: $(grep -m1 . "$2" | cut -c1-150)"
  { echo "== $1"; cat "$2"; } >>"$logs/failures.log"
  failed=$((failed + 1))
}

# within DEADLINE LIMIT COMMAND...: runs for at most LIMIT seconds, and not past the kit's DEADLINE.
within() {
  local left=$(($1 - SECONDS)) limit=$2
  shift 2
  [ "$left" -gt 0 ] || { echo "not run: the kit is out of time"; return 1; }
  timeout -k 2 $((left < limit ? left : limit)) "$@" </dev/null
  local status=$?
  [ $status = 0 ] || echo "exit status $status"
  return $status
}

while read -r name _ flag; do
  within 120 120 nvcc -O3 -arch=native $flag "$work/bench/$name.cu" -o "$work/bench/$name.nvcc" >"$work/$name.nvcc.log" 2>&1 &
done <"$work/bench/sizes"

# printed PROGRAM: whether its log has each of the texts that it should.
printed() {
  while IFS= read -r text; do
    grep -qF -- "$text" "$1.log" || { echo "no \`$text\` in the output" >>"$1.log"; return 1; }
  done <"$1.expected"
}

for program in "$work"/cases/*; do
  case $program in *.expected) continue ;; esac
  while [ "$(jobs -rp | wc -l)" -ge 14 ]; do wait -n; done
  (cd "$work" && within 220 40 "$program" >"$program.log" 2>&1 && printed "$program" && rm "$program.log") &
done
wait
for program in "$work"/cases/*; do
  case $program in
  *.log | *.expected) ;;
  *) if [ -e "$program.log" ]; then fail "${program##*/}" "$program.log"; else passed=$((passed + 1)); fi ;;
  esac
done

# measure PROGRAM SIZE: sets $seconds to the median that a correct run prints.
measure() {
  seconds=
  if within 465 40 "$work/bench/$1" "$2" 9 >>"$work/$1.log" 2>&1; then
    seconds=$(sed -n 's/.*seconds=\([0-9.]*\) ok$/\1/p' "$work/$1.log")
  fi
  if [ -n "$seconds" ]; then passed=$((passed + 1)); else fail "$1" "$work/$1.log"; fi
}

: >"$logs/times.txt"
while read -r name size _; do
  measure "$name" "$size"
  ours=$seconds
  measure "$name.nvcc" "$size"
  [ -z "$ours" ] || [ -z "$seconds" ] || echo "$name $ours $seconds" >>"$logs/times.txt"
  if [ -e "$work/bench/$name.tuned" ]; then
    theirs=$seconds
    measure "$name.tuned" "$size"
    echo "$name, tuned: $seconds s, where CUDA took $theirs s"
  fi
done <"$work/bench/sizes"

awk 'BEGIN { printf "%-14s %11s %11s %6s\n", "kernel", "Ferry ms", "CUDA ms", "ratio" }
     { printf "%-14s %11.3f %11.3f %6.2f\n", $1, 1e3 * $2, 1e3 * $3, $2 / $3; sum += log($2 / $3) }
     END { if (NR) printf "%-38s %6.2f\n", "geometric mean", exp(sum / NR) }' "$logs/times.txt"
echo "$passed passed, $failed failed"
[ $failed = 0 ]
