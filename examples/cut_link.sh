#!/usr/bin/env bash
# Runs a job on three hosts in network namespaces, cuts one off, restarts the job, and checks that
# the rows are those of a single process. It needs Linux, root and iproute2.
#
#     examples/cut_link.sh [target/release/kernelflow]
set -euo pipefail
binary=$(realpath "${1:-target/release/kernelflow}")
name=kernelflow$$
work=$(mktemp -d)
cd "$work"

clean_up() {
    jobs -p | xargs --no-run-if-empty kill -KILL 2>/dev/null || true
    for space in switch 0 1 2; do ip netns delete "$name-$space" 2>/dev/null || true; done
    rm -rf "$work"
}
trap clean_up EXIT

# The switch has a namespace of its own, so the machine's network is not touched.
ip netns add "$name-switch"
ip -n "$name-switch" link add name bridge0 type bridge
ip -n "$name-switch" link set bridge0 up
for host in 0 1 2; do
    ip netns add "$name-$host"
    ip -n "$name-switch" link add "port$host" type veth peer name eth0 netns "$name-$host"
    ip -n "$name-switch" link set "port$host" master bridge0 up
    ip -n "$name-$host" address add "10.0.0.$((host + 1))/24" dev eth0
    ip -n "$name-$host" link set eth0 up
    awk -v host="$host" 'BEGIN {
        srand(host + 1); print "time,key,x"
        for (i = 0; i < 1000000; i++) printf "%d,sensor%d-%d,%.3f\n", i / 20, host, i % 20, rand()
    }' >"in-$host.csv"
done

KERNELFLOW_SECRET=$(head -c 32 /dev/urandom | base64)
export KERNELFLOW_SECRET
job=(density --window 2000 --quiet)
start() {
    for host in 0 1 2; do
        ip netns exec "$name-$host" "$binary" "${job[@]}" "in-$host.csv" -o "out-$host.csv" --state state \
            --checkpoint-every 200ms --hosts 10.0.0.1:7400,10.0.0.2:7400,10.0.0.3:7400 --process "$host" &
        processes[host]=$!
    done
}

start
until [ -f out-2.csv ] && [ "$(stat --format %s out-2.csv)" -gt 10000000 ]; do
    kill -0 "${processes[2]}"
    sleep 0.02
done
ip -n "$name-switch" link set port2 down
cut=$SECONDS
for process in "${processes[@]}"; do
    code=0
    wait "$process" || code=$?
    [ "$code" = 75 ] || { echo "a process exited with $code, not 75" >&2; exit 1; }
done
echo "all three exited with 75, $((SECONDS - cut)) s after the link was cut"

ip -n "$name-switch" link set port2 up
start
for process in "${processes[@]}"; do wait "$process"; done
"$binary" "${job[@]}" in-?.csv | tail -n +2 | LC_ALL=C sort >expected
tail --quiet -n +2 out-?.csv | LC_ALL=C sort | cmp - expected
echo "after the restart, the $(wc -l <expected) rows are those of a single process"
