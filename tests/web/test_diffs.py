"""Reading a patch by file and line, and colouring it."""

import html
import re

from hypothesis import given
from hypothesis import strategies as st

from looop.web.diffs import Row, files_in
from looop.web.highlighting import highlighted


def test_every_kind_of_change_is_named_and_no_line_can_pose_as_a_file(loop):
    repo = loop.repo(**{"old name": "a\n" * 9, "gone": "x\n", "run.sh": "true\n", "b/text": "1\n2\n-- 3\n4"})
    repo.git("mv", "old name", "new name")
    repo.git("rm", "-q", "gone")
    (repo.path / "run.sh").chmod(0o755)
    (repo.path / "link").symlink_to("/etc/passwd")
    repo.commit({"b/text": "1\ndiff --git a/x b/x\n@@ -7 +7 @@\n4\n", "data": "\0", "empty": "", 'say "hi"': "é\n"})
    files = {file.path: file for file in files_in(repo.git("diff-tree", "-r", "-p", "-M", "HEAD^", "HEAD"))}
    assert {path: file.notes for path, file in files.items()} == {
        "b/text": [],
        "data": ["new file", "binary, so not shown"],
        "empty": ["new file"],
        "gone": ["deleted file"],
        "link": ["new symlink"],
        "new name": ["renamed from old name"],
        "run.sh": ["now executable"],
        '"say \\"hi\\""': ["new file"],
    }
    assert [(row.line, row.text) for row in files["b/text"].rows if row.kind != "note"] == [
        *(("1", "1"), ("-2", "2"), ("-3", "-- 3"), ("-4", "4")),
        *(("2", "diff --git a/x b/x"), ("3", "@@ -7 +7 @@"), ("4", "4")),
    ]


@given(
    st.sampled_from(["a.py", "a.html", "a.md", "a.ts", "a.sh", "Makefile", "a.yaml", "a.rs"]),
    st.lists(
        st.tuples(st.sampled_from(["same", "added", "removed", "note"]), st.text("<>&\"'`#/* \tdef1(\\", max_size=20))
    ),
)
def test_colouring_never_changes_the_text(path, lines):
    rows = [Row(kind, 1, 1, text) for kind, text in lines]
    for place, markup in highlighted(path, rows).items():
        bare = re.sub(r'<span class="[a-z]+">|</span>', "", markup)
        assert "<" not in bare
        assert html.unescape(bare) == rows[place].text
