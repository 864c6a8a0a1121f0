# Copy to .github/workflows/. The runner has inquest installed, and its tests leave dumps or logs in crashes/.
name: Kernel tests
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Run the tests
        run: make test
      - name: Triage the crashes
        if: ${{ !cancelled() }}
        # A new crash fails the job. A file that cannot be read (status 3) is listed, and does not.
        run: |
          mkdir -p crashes
          inquest triage crashes --known known-crashes.txt -o triage.html -o triage.json \
            -o "markdown:$GITHUB_STEP_SUMMARY" || [ $? = 3 ]
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: triage
          path: |
            triage.html
            triage.json
