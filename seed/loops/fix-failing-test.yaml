# A LoopSpec. `looop loop validate` checks it, and `looop loop add FILE --repo NAME` binds it to a repo.
loop:
  name: fix-failing-test
  trigger:
    # manual; scheduled, with a cron expression as its detail; issue_created or pr_opened, with "labels: a, b".
    type: manual
  goal:
    description: Make the failing test pass by mending the code that it tests. Leave the tests as they are.
    # The definition of done. If it begins with a file of the repo, the maker and the reviewers see that file.
    exit_criteria_ref: The whole test suite passes, and the fix is no special case for the test's input.
  context:
    # diff, test_results, plan_package, related_issue, design_docs, or paths in the repo.
    include: [test_results, diff]
    exclude: []
    # Text that strangers may have written: related_issue, or sensor:NAME.
    external_sources: []
  scope:
    # Put your own folders here. Any other change goes back to the maker. Keeping the tests out of scope keeps the check honest.
    allowed_paths: ["src/**", "lib/**"]
  actors:
    # Names for the record; they must differ. `loop add` chooses the runners.
    maker: fixer
    checker: reviewer
  verification:
    # Each runs under bash, in the sandbox, on a clean checkout. At least one must have been seen to fail.
    deterministic:
      - cmd: make test
        expect_exit: 0
        note: Put your own test command here.
    review: [requirements_fit, the cause is mended rather than the symptom]
  # `built-in` is looop's own rule: a run is approved, blocked or put to you, within three rounds.
  stopping_rule:
    terminal_state_ref: built-in
    round_limit_ref: built-in
  memory:
    # What is kept for later runs.
    write: [decision_record, rejected_options]
    ref: built-in
  escalation:
    touches_ho: unconditional
    budget_ref: built-in
