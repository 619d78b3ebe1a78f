#!/bin/sh
# Runs a command in a network namespace that has only loopback, so that third-party clients can call nobody.
if unshare -rn ip link set lo up 2>/dev/null; then
  exec unshare -rn sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
echo "This system offers no network namespaces (unshare and ip), so the command runs with the network." >&2
exec "$@"
