#!/usr/bin/env bash
# Tests the working tree on other Pythons, compilers and processors: matrix.sh PART [PYTEST_ARG...]
# The Makefile has a target for each part, and docs/development.md says what each needs.
set -euo pipefail
cd "$(dirname "$0")/.."
part=$1
shift
work=$PWD/build/matrix/$part
main=${VENV:-.venv}/bin/python
kernel=(src/tabcollate/kernels/cpp/*.cpp)
strict=(-std=c++17 -Wall -Wextra -Wpedantic -Werror -ffp-contract=off -DPy_LIMITED_API=0x030B0000)
tools=(pytest hypothesis polars)
# pip's packages would load the system's older C++ library first, which conda-forge's torch can't use.
conda_libraries=(env "LD_PRELOAD=$work/python/lib/libstdc++.so.6")
export TABCOLLATE_BACKEND=native PIP_ROOT_USER_ACTION=ignore
mkdir -p "$work"

kernel_only=(tests/kernels/test_{loops,parser,fuzzers}.py)
core=(-m "not slow and not ray" tests/{kernels,codecs,steps,recipes,engine,sources,files,fitting,config}
  tests/{release,loading} tests/test_{collator,extend,portability}.py)

conda_forge() { # FOLDER ARG...
  [ -e "$work/$1/.made" ] && [ "$(cat "$work/$1/.made")" = "$*" ] && return
  rm -rf "${work:?}/$1"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$work/$1" "${@:2}"
  echo "$*" >"$work/$1/.made"
}

# From a copy, so that nothing from an earlier build gets in.
copy_source() {
  rm -rf "$work/source" "$work/site"
  mkdir "$work/source"
  tar -c --exclude='*.so' --exclude='*.egg-info' src pyproject.toml setup.py MANIFEST.in README.md |
    tar -x -C "$work/source"
}

build_with() { # PYTHON
  copy_source
  "$1" -m pip install --quiet --no-deps --target "$work/site" "$work/source"
}

test_with() { # PYTHON... -- PYTEST_ARG...
  local run=()
  while [ "$1" != -- ]; do run+=("$1") && shift; done
  shift
  PYTHONPATH=$work/site "${run[@]}" docker/smoke_test.py
  # shellcheck disable=SC2086 # OFFLINE is a command with its arguments.
  PYTHONPATH=$work/site ${OFFLINE:-} "${run[@]}" -m pytest -q "$@"
}

case $part in
oldest)
  conda_forge python python=3.10 pip pytorch-cpu=2.6.0
  python=$work/python/bin/python
  "$python" -m pip install --quiet "${tools[@]}" batchtensor orjson scikit-learn \
    --requirement requirements/oldest.txt
  # The other peers are built for a later torch.
  grep -E '^(michelangelo|torch_brain)=' requirements/peers.txt | xargs "$python" -m pip install --quiet --no-deps
  build_with "$python"
  test_with "${conda_libraries[@]}" "$python" -- --ignore tests/test_docker.py --ignore tests/test_notebooks.py "$@"
  ;;
newest)
  conda_forge python python=3.14 pip pytorch-cpu
  python=$work/python/bin/python
  "$python" -m pip install --quiet --upgrade "${tools[@]}" chardet pandas pyarrow scikit-learn tqdm "ray[data]"
  build_with "$python"
  test_with "${conda_libraries[@]}" "$python" -- "${core[@]}" "$@"
  ;;
demo)
  # The last commit, outside the checkout. Ray has no wheels for 3.15, so there another example runs.
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  git clone --quiet . "$scratch/source"
  [ $# != 0 ] || set -- 3.10 3.14 3.15
  for version in "$@"; do
    if [ "$version" = 3.15 ]; then
      conda_forge "$version" "python=$version" pip
      extras=pandas example=travel_time.py libraries=
    else
      conda_forge "$version" "python=$version" pip pytorch-cpu
      extras=ray,pandas example=train_with_ray.py libraries=$work/$version/lib/libstdc++.so.6
    fi
    run=(env "LD_PRELOAD=$libraries" "$work/$version/bin/python")
    pip=("$work/$version/bin/python" -m pip --quiet)
    "${pip[@]}" wheel --no-deps --wheel-dir "$scratch/$version" "$scratch/source"
    cp -R "$scratch"/source/{examples/*.py,docker/smoke_test.py} "$scratch/$version"
    for origin in "file://$(echo "$scratch/$version"/*.whl)" "git+file://$PWD"; do
      "${pip[@]}" install "tabcollate[$extras] @ $origin" scikit-learn
      echo "Python $version, from ${origin##*/}"
      # shellcheck disable=SC2086 # OFFLINE is a command with its arguments.
      (cd "$scratch/$version" && "${run[@]}" smoke_test.py && ${OFFLINE:-} "${run[@]}" $example)
      "${pip[@]}" uninstall --yes tabcollate
    done
    git -C "$scratch/source" clean --quiet -dfx
  done
  ;;
stable-abi)
  for version in 3.12 3.13 3.14; do
    conda_forge "$version" "python=$version" pip
    build_with "$work/$version/bin/python"
    echo "built on Python $version"
    test_with "$main" -- -m "not slow" tests/kernels/test_loops.py tests/recipes "$@"
  done
  ;;
free-threaded)
  conda_forge python python=3.14 python-freethreading pip
  python=$work/python/bin/python
  "$python" -m pip install --quiet "${tools[@]:0:2}" chardet numpy pandas pyarrow torch tqdm
  build_with "$python"
  PYTHONPATH=$work/site "$python" -W ignore -c \
    'import sys, tabcollate; assert sys._is_gil_enabled(), "the kernel needs the GIL"'
  PYTHONPATH=$work/site TABCOLLATE_BACKEND=python "$python" -c \
    'import sys, tabcollate; assert not sys._is_gil_enabled()'
  # The fuzzers need polars, which has no free-threaded build.
  PYTHON_GIL=1 test_with "$python" -- "${kernel_only[@]:0:2}" "$@"
  ;;
clang)
  CC=clang CXX="clang++ -stdlib=libc++" CPPFLAGS="-stdlib=libc++ -Wall -Wextra -Werror" build_with "$main"
  ldd "$work"/site/tabcollate/kernels/*.so | grep -F libc++.so
  test_with "$main" -- "${core[@]}" "$@"
  ;;
aarch64)
  # The same version as the main environment, whose pip then writes the bytecode at full speed.
  conda_forge python --platform linux-aarch64 python=3.11
  packages=$work/python/lib/python3.11/site-packages
  install=("$main" -m pip install --quiet --no-warn-conflicts --only-binary :all: --target "$packages"
    --python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64)
  if [ ! -e "$packages/torch" ]; then
    # pip reads torch's dependencies as for this processor, and would bring CUDA's libraries.
    "${install[@]}" "${tools[@]}" chardet numpy pandas pyarrow tqdm \
      filelock fsspec jinja2 networkx sympy typing-extensions
    "${install[@]}" --no-deps torch==2.9.1
  fi
  copy_source
  mv "$work/source/src" "$work/site"
  aarch64-linux-gnu-g++ "${strict[@]}" -O3 -shared -fPIC -isystem "$work/python/include/python3.11" \
    "${kernel[@]}" -o "$work/site/tabcollate/kernels/_native.abi3.so"
  test_with qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$work/python/bin/python3.11" -- \
    "${kernel_only[@]}" "$@"
  ;;
cross)
  # Zig has the headers of macOS and of MinGW, whose integer types differ from Linux's.
  conda_forge zig zig
  conda_forge macos --platform osx-arm64 --no-deps python=3.11
  conda_forge windows --platform win-64 --no-deps python=3.11
  compile() { "$work/zig/bin/zig" c++ "${strict[@]}" -c -o "$work/object" -target "$@"; }
  for file in "${kernel[@]}"; do
    compile aarch64-macos -isystem "$work/macos/include/python3.11" "$file"
    compile x86_64-windows-gnu -isystem "$work/windows/include" "$file"
  done
  ;;
workflow)
  conda_forge tools actionlint shellcheck python=3.12 pip
  PATH=$work/tools/bin:$PATH
  python -m pip install --quiet "$(grep -o 'cibuildwheel==[0-9.]*' .github/workflows/ci.yml)"
  actionlint
  shellcheck .ci/run tests/*.sh
  for platform in linux macos windows; do
    python -m cibuildwheel --print-build-identifiers --platform "$platform" | grep cp310
  done
  ;;
*)
  echo "there is no part '$part'" >&2
  exit 2
  ;;
esac
