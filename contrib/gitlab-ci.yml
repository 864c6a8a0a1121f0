# Add to .gitlab-ci.yml. The runner has inquest installed, and an earlier job keeps crashes/ as an artifact.
triage:
  stage: .post
  when: always
  script:
    - mkdir -p crashes
    - inquest triage crashes --known known-crashes.txt -o triage.html -o triage.json -o triage.xml
  # A new crash fails the job. A file that cannot be read is a warning.
  allow_failure:
    exit_codes: 3
  artifacts:
    when: always
    paths: [triage.html, triage.json]
    reports:
      junit: triage.xml
