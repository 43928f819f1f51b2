# shellcheck shell=bash
# Usage: unshare --net --uts bash two_hosts.sh ETUDE SERVER.lua RECIPE.lua, in a folder with files/.
# This namespace is the first host, with the server. It makes the second, and a cable between them.
set -euo pipefail
etude=$1 server=$2 recipe=$3
first=10.9.0.1 second=10.9.0.2

mkfifo ready announced
unshare --net --uts sh -c 'hostname second && echo >ready && exec sleep 600' &
holder=$!
trap 'kill "$holder" ${serving:-}' EXIT
read -r <ready
on_second() { nsenter --target "$holder" --net --uts "$@"; }

hostname first
ip link add cable type veth peer name cable netns "$holder"
ip address add "$first/24" dev cable
on_second ip address add "$second/24" dev cable
for link in lo cable; do
  ip link set "$link" up
  on_second ip link set "$link" up
done

"$etude" run "$server" . "$first" >announced &
serving=$!
read -r port <announced

# In place of ssh: mpirun gives it the host, and then a command for a shell.
printf '#!/bin/sh\nshift\nexec nsenter --target %d --net --uts sh -c "$*"\n' "$holder" >agent
chmod +x agent
mpirun --allow-run-as-root --oversubscribe --bind-to none --host "$first:1,$second:1" -n 2 \
  --mca plm_rsh_agent "$PWD/agent" --mca pml ob1 --mca btl self,tcp -x LSAN_OPTIONS \
  "$etude" run "$recipe" "http://$first:$port/set"
