#!/usr/bin/env bash
# Every comparison with a peer, in one run on the same cores. It takes about half an hour.
#   pip install ".[all]" -r benchmarks/requirements.txt
#   benchmarks/peers.sh bologna.fcd.xml.gz apolloscape/
set -euo pipefail
here=$(dirname "$0")

python "$here/reading.py" "$1"
python "$here/ledger.py" ceiling
# Ray probes the network, so it gets none.
unshare --map-root-user --net sh -c 'ip link set lo up && python "$0" flower "$1"' \
  "$here/federated.py" "$2"
python "$here/td3_peers.py" updates
python "$here/td3_peers.py" quality
