# Mends broken relative links in a repo's Markdown each Monday, if it has new commits. The check needs only python3.
loop:
  name: fix-doc-links
  trigger:
    type: scheduled
    detail: "0 6 * * 1"
  goal:
    description: >-
      Mend the broken links in the Markdown files. Point each at the file that it was meant to reach, and remove a link
      only if that file is gone for good. Change nothing else.
    exit_criteria_ref: Every relative link leads to a file or folder of the repo, and no text is lost.
  context:
    include: [test_results, diff]
    exclude: []
    external_sources: []
  scope:
    allowed_paths: ["*.md", "docs/**/*.md"]
  actors:
    maker: editor
    checker: reviewer
  verification:
    deterministic:
      - note: Prints each broken link. Links in code, to other sites and within a page are not looked at.
        cmd: |
          python3 - <<'END'
          import pathlib, re, sys, urllib.parse
          pages = [*pathlib.Path().glob("*.md"), *pathlib.Path("docs").rglob("*.md")]
          broken = 0
          for page in pages:
              text = re.sub(r"(?s)(`+).*?\1", "", page.read_text(errors="replace"))
              for link in re.findall(r"(?m)(?:\]\(|^\[[^^\]][^\]]*\]: +)<?([^)>\s]+)", text):
                  url = urllib.parse.urlsplit(link)
                  path = urllib.parse.unquote(url.path)
                  target = pathlib.Path("." + path) if path.startswith("/") else page.parent / path
                  if not (url.scheme or url.netloc or target.exists()):
                      broken += 1
                      print(f"{page}: broken link to {link}")
          sys.exit(1 if broken or not pages else 0)
          END
    review: [each link leads where its text says, no other change]
  stopping_rule:
    terminal_state_ref: built-in
    round_limit_ref: built-in
  memory:
    write: [decision_record, unresolved_risks]
    ref: built-in
  escalation:
    touches_ho: unconditional
    budget_ref: built-in
