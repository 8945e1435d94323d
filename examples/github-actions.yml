# Copy to .github/workflows/agent.yml. The job passes only when the decision is accept.
name: Agent quality

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  grade:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # Change the path to your copy of tracegrade, or to git+URL@COMMIT.
      - run: pip install ./vendor/tracegrade

      # Change this to whatever runs your agent and saves its traces.
      - run: python run_agent.py --traces traces.jsonl

      # Each accepted run on main becomes the baseline for later pull requests.
      - name: Fetch the baseline
        if: github.event_name == 'pull_request'
        uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: tracegrade-${{ github.event.pull_request.base.sha }}
          restore-keys: tracegrade-

      - name: Grade
        run: |
          baseline=()
          if [ -f baseline.json ]; then baseline=(--baseline baseline.json --max-drop 0.05); fi
          tracegrade grade traces.jsonl "${baseline[@]}" --report out/report.json \
            --html out/report.html --junit out/junit.xml --markdown out/summary.md

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('out/summary.md') != '' }}
        run: cat out/summary.md >> "$GITHUB_STEP_SUMMARY"

      # The reports hold prompts and answers, and whoever can read the repository can download them.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tracegrade
          path: out/
          retention-days: 14

      - if: github.event_name == 'push'
        run: cp out/report.json baseline.json
      - name: Keep the baseline
        if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: baseline.json
          key: tracegrade-${{ github.sha }}
