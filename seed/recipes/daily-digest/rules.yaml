rules:
  # A commit is kept for the digest, so it need not wake the decider.
  - name: keep-REPO_NAME-for-the-digest
    sensor: REPO_NAME-commits
    env: {COMMIT: signal.head}
    do: {action: noop}
