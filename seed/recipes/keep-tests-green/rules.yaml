rules:
  # 126 and 127 mean that the command was not found, which is not for a worker to mend.
  - name: mend-REPO_NAME
    sensor: REPO_NAME-tests
    when: "signal.commit && signal.exit != `126` && signal.exit != `127`"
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
