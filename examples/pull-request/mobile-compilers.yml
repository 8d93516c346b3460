# Copy to .github/workflows/. It needs no phone and no GPU: devices.yaml lists `compile_only` devices.
name: mobile compilers

on: pull_request

permissions:
  contents: read

jobs:
  compile:
    # On an Arm machine every driver runs natively. On ubuntu-24.04 Mali and PowerVR are emulated.
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4

      # Mesa stays at the version that was first downloaded, until devices.yaml changes.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gpu-harness/mesa
          key: mesa-${{ runner.arch }}-${{ hashFiles('devices.yaml') }}

      - name: Install
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --quiet --requirement requirements.txt
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      # A crash, a hang or a refusal to compile fails the job, unless expectations.yaml has it.
      - name: Compile
        run: harness run --where compile_only=true

      - name: Summarise
        if: ${{ !cancelled() }}
        run: harness matrix --format markdown >> "$GITHUB_STEP_SUMMARY"
