rules:
  - name: ci-of-REPO_NAME-fails
    sensor: REPO_NAME-ci
    when: "signal.ci.state == 'failing'"
    do: {action: send_notification, message: "CI fails on GITHUB_REPO: {join(', ', signal.ci.failed)}"}
