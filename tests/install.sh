#!/usr/bin/env bash
# Installs the committed tree outside the checkout, in each way that users do, and collates a batch.
set -euo pipefail
unset TABCOLLATE_BACKEND
repository=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
pip() { venv/bin/python -m pip --quiet --no-cache-dir "$@"; }
without_compiler() { CC=/bin/false CXX=/bin/false "$@"; }

check() { # BACKEND WARNINGS
  venv/bin/python - "$@" <<'PYTHON'
import importlib.util, pathlib, sys, warnings
import pyarrow as pa
import tabcollate

assert importlib.util.find_spec("ray") is None and importlib.util.find_spec("pandas") is None
assert pathlib.Path(tabcollate.__file__).with_name("py.typed").exists()
assert tabcollate.backend() == sys.argv[1], tabcollate.backend()
collate = tabcollate.LiteralEvalFloat32Collate(rest=tabcollate.pad)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(2):
        assert collate(pa.table({"x": ["[1, 2]", "[3]"]}))["x"].tolist() == [[1, 2], [3, 0]]
assert len(caught) == int(sys.argv[2]), [str(each.message) for each in caught]
PYTHON
  [ "$1" = python ] || venv/bin/python "$repository/docker/smoke_test.py"
  printf 'x\n"[1, 2]"\n' >rows.csv
  venv/bin/tabcollate describe rows.csv 2>/dev/null | grep 'Pad(' >/dev/null
  echo "collated on the $1 backend"
  pip uninstall --yes tabcollate
}

echo "from a wheel, built from the source distribution"
git clone --quiet "$repository" source
pip install build
venv/bin/python -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
pip install dist/tabcollate-*-abi3-*.whl
check native 0

echo "from a git URL"
pip install "git+file://$repository"
check native 0

echo "from a git URL, without a compiler"
without_compiler pip install "git+file://$repository"
check python 1

echo "without a compiler, but with the kernel required"
if TABCOLLATE_BACKEND=native without_compiler pip install "git+file://$repository" 2>/dev/null; then
  echo "the install should have failed" >&2
  exit 1
fi
echo "refused"
