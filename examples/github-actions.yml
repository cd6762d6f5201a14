# Copy to .github/workflows/. Commit fraud-baseline.json, and commit your tables or fetch them in a step of your own.
#
# fraudbench is not on PyPI. Set the repository variable FRAUDBENCH_SOURCE to your copy, as git+https://HOST/PATH@COMMIT,
# or list it as `fraudbench @ git+https://...` in requirements.txt or pyproject.toml. Pin the model libraries there too.
name: fraud models

on: pull_request

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # This checks out the pull request's merge commit, with its parents.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14" # CatBoost has no build for 3.15.

      # The first parent is the commit that the pull request was merged into. The event's base.sha can be older.
      - name: Check out the base
        run: git worktree add --detach "$RUNNER_TEMP/base" HEAD^1

      # Each commit gets its own environment, so that the gate measures a change of a library's version too.
      - name: Install
        id: install
        env:
          FRAUDBENCH_SOURCE: ${{ vars.FRAUDBENCH_SOURCE }}
        run: |
          python -m pip install uv
          install_project() (
            cd "$1"
            requirements=()
            if [ -n "$FRAUDBENCH_SOURCE" ]; then requirements+=("$FRAUDBENCH_SOURCE"); fi
            if [ -f requirements.txt ]; then requirements+=(--requirement requirements.txt); fi
            if grep -q '^\[project\]' pyproject.toml; then requirements+=(--requirement pyproject.toml); fi
            if grep -q '^\[build-system\]' pyproject.toml; then requirements+=(--editable .); fi
            python -m venv --without-pip "$2"
            if [ "${#requirements[@]}" -gt 0 ]; then uv pip install --compile-bytecode --python "$2" "${requirements[@]}"; fi
            if [ ! -x "$2/bin/fraudbench" ]; then
              echo "::error::fraudbench is not installed. Set the repository variable FRAUDBENCH_SOURCE."
              exit 1
            fi
          )
          install_project . "$RUNNER_TEMP/head-venv"
          # The pull request that adds fraudbench has no base to measure.
          if grep -qs fraudbench "$RUNNER_TEMP/base/pyproject.toml"; then
            install_project "$RUNNER_TEMP/base" "$RUNNER_TEMP/base-venv"
            echo "has-base=true" >> "$GITHUB_OUTPUT"
          fi

      - name: Time the base
        if: ${{ steps.install.outputs.has-base }}
        working-directory: ${{ runner.temp }}/base
        # A base whose findings fail still gives times. If it gives none, the next step fails.
        run: |
          "$RUNNER_TEMP/base-venv/bin/pytest" --fraud-no-gate --benchmark-json="$RUNNER_TEMP/base.json" || true

      - name: Gate time against the base
        if: ${{ steps.install.outputs.has-base }}
        run: |
          "$RUNNER_TEMP/head-venv/bin/pytest" --fraud-gate --benchmark-compare="$RUNNER_TEMP/base.json" \
            --fraud-out="$RUNNER_TEMP/reports/base"

      - name: Gate quality against the committed baseline
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          "$RUNNER_TEMP/head-venv/bin/pytest" --fraud-gate-quality --benchmark-compare=fraud-baseline.json \
            --fraud-out="$RUNNER_TEMP/reports/committed"

      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          shopt -s nullglob
          for comparison in "$RUNNER_TEMP"/reports/*/comparison.md; do
            { cat "$comparison"; echo; } >> "$GITHUB_STEP_SUMMARY"
          done
