name: Key4hep build

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

jobs:
  build:
    runs-on: ubuntu-latest
    container:
      image: ghcr.io/key4hep/key4hep-images/alma9-cvmfs
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - name: Mount CVMFS
        run: /mount.sh
      # Not the key4hep-build action, which has no step for adding Python packages to the stack.
      - name: Build, install and test on the released stack
        shell: bash --noprofile --norc {0}
        run: |
          source /cvmfs/sw.hsf.org/key4hep/setup.sh
          set -e
          python -m venv --system-site-packages "$RUNNER_TEMP/venv"
          source "$RUNNER_TEMP/venv/bin/activate"
          python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
            pip install pytest -r /dev/stdin
          export PYTHONPATH=$(python -c 'import site; print(site.getsitepackages()[0])'):$PYTHONPATH
          cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX=install
          cmake --build build --target install
          ctest --test-dir build --output-on-failure
