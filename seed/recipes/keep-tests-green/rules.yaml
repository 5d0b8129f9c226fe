rules:
  # The signal has a commit only if the tests ran and failed twice. What cannot run is not for a worker to mend.
  - name: mend-REPO_NAME
    sensor: REPO_NAME-tests
    when: signal.commit
    env: {COMMIT: signal.commit}
    do:
      action: start_worker
      id: fix-REPO_NAME
      repo: "REPO_NAME"
      prompt: |
        Make the failing tests pass.

        Find the cause and mend it, with the smallest change that is right. Do not weaken, skip or delete a test unless
        the test itself is plainly wrong, and then say so. This is how their output ended:
        {detail.tail}
