#!/bin/sh
# Runs a command without a network and, where the system allows it, with mounts of its own, for the full disk.
if unshare -rm true 2>/dev/null; then
  set -- unshare -rm env STRESS_MAY_MOUNT=1 "$@"
fi
exec sh scripts/offline.sh "$@"
