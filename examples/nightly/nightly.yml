# Copy to .github/workflows/. The runner is the host that the rack is plugged into.
name: nightly

on:
  schedule:
    - cron: "0 1 * * *"
  workflow_dispatch:

concurrency: rack

permissions:
  contents: read

jobs:
  rack:
    runs-on: [self-hosted, linux]
    timeout-minutes: 360
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v4

      # The history lies outside the workspace, which each checkout cleans.
      - name: Install
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --quiet --requirement requirements.txt
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          echo "RESULTS=$HOME/harness-results" >> "$GITHUB_ENV"

      # This step decides the job. Status 1 may be rack trouble, which a resume mends. A failure
      # or a lost cell stays red through it. Without junit.xml pytest itself died, and there may
      # be no run of tonight's to resume.
      - name: Run
        timeout-minutes: 330
        run: |
          harness run --full --results "$RESULTS" --junitxml junit.xml || {
            [ $? = 1 ] && [ -s junit.xml ] && harness run --full --results "$RESULTS" --resume
          }

      # These show each cell's latest verdict, so a run by hand in between hides nothing.
      - name: Compare with last night
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: harness diff --results "$RESULTS" --format markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Build the site
        id: site
        if: ${{ !cancelled() }}
        run: |
          harness prune --results "$RESULTS" --keep 90
          harness report --results "$RESULTS" --out site

      - if: ${{ !cancelled() && steps.site.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: cells
          path: site/cells.json

      - if: ${{ !cancelled() && steps.site.outcome == 'success' }}
        uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    needs: rack
    if: ${{ !cancelled() && needs.rack.outputs.site == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v4
