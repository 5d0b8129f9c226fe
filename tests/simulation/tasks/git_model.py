"""As much of git as tasks and landing use, in memory and with no process. Work trees are real folders.

All repositories share one store of objects, and a merge takes each file whole. What that hides shows on real git.
"""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cache

from looop.host import files
from looop.host.process import Exit
from looop.repos import checkout, mirror, results
from looop.repos.combining import OURS, THEIRS
from looop.repos.source import HEADS

NOTHING = "0" * 40


@cache
def blob_id(text):
    return hashlib.sha1(f"blob {len(text)}\0{text}".encode()).hexdigest()


def files_in(folder):
    """The text of each, by its path."""
    found = {}
    for path, entry in files.walk(folder, lambda path: path != ".git"):
        if entry.is_file():
            with open(entry) as file:
                found[path] = file.read()
    return found


def put(folder, path, text):
    if text is None:
        os.unlink(f"{folder}/{path}")
    else:
        with open(f"{folder}/{path}", "w") as file:
            file.write(text)


class Failed(Exception):
    """A command ends with status 1, and prints this."""


@dataclass(frozen=True)
class Commit:
    tree: str
    parents: tuple
    message: str
    history: frozenset


class GitModel:
    def __init__(self, patch, top, first_files):
        self._top, self._head = top, HEADS + "main"
        self._blobs, self._trees, self._commits = {}, {}, {}
        self._refs, self._other_refs, self._reflog, self._index = {}, {}, [], {}
        (top / "src").mkdir(parents=True)
        for path, text in first_files.items():
            put(top, path, text)
        self._set(self._head, self._commit(self._tree(first_files), [], "The first"))
        patch.setattr(mirror.Mirror, "update", lambda *_: None)
        patch.setattr(mirror.Mirror, "borrow", lambda _, git_dir: git_dir.mkdir(exist_ok=True))
        patch.setattr("looop.repos.repo.Repo._open_results", lambda repo: repo.mirror.borrow(repo.results))
        patch.setattr(checkout.Checkout, "reset", lambda *args: self._check_out(*args))
        patch.setattr(results, "save", self._save)

    def run(self, folder, args, stdin=""):
        stdin = stdin if isinstance(stdin, str) else stdin.decode()
        verb, *rest = map(str, args)
        options = [word for word in rest if word.startswith("-")]
        words = [word for word in rest if not word.startswith("-")]
        try:
            said = getattr(self, f"git_{verb.replace('-', '_')}")(folder, options, words, stdin)
        except Failed as failure:
            return Exit(1, None, str(failure).encode(), b"")
        return Exit(0, None, (said or "").encode(), b"")

    # In place of checking out and saving

    def _check_out(self, place, commit, _branch):
        files.write(place.notes.unready, "", sync=False)
        files.make_folder(place.root / "src")
        present, wanted = files_in(place.root), self._files(commit)
        for path in _differing(present, wanted):
            put(place.root, path, wanted.get(path))
        files.write(place.notes.commit, commit, sync=False)

    def _save(self, place, title):
        tree = self._tree(files_in(place.root))
        [parent] = (each for each in self._commits if each.startswith(place.commit))  # A power cut may shorten it.
        if tree == self._commits[parent].tree:
            return results.Result(parent)
        return results.Result(place.repo.git("commit-tree", tree, "-p", parent, stdin=title))

    # Objects

    def _tree(self, texts):
        self._blobs.update((blob_id(text), text) for text in texts.values())
        texts = dict(sorted(texts.items()))
        name = hashlib.sha1(repr(texts).encode()).hexdigest()
        self._trees[name] = texts
        return name

    def _commit(self, tree, parents, message):
        name = hashlib.sha1(str(len(self._commits)).encode()).hexdigest()
        history = frozenset([name]).union(*(self._commits[parent].history for parent in parents))
        self._commits[name] = Commit(tree, tuple(parents), message, history)
        return name

    def _resolve(self, name, folder=None):
        if name.endswith("^{tree}"):
            return self._commits[self._resolve(name.removesuffix("^{tree}"))].tree
        if name.endswith("^"):
            return self._commits[self._resolve(name[:-1])].parents[0]
        name = self._head if name == "HEAD" else name.removesuffix("^{commit}")
        if name in self._commits or name in self._trees:
            return name
        if found := self._refs.get(name) or self._refs.get(HEADS + name) or self._other_refs.get((folder, name)):
            return found
        raise Failed

    def _files(self, name):
        name = self._resolve(name)
        return self._trees[name if name in self._trees else self._commits[name].tree]

    def _history(self, name):
        return self._commits[self._resolve(name)].history

    def _fork(self, one, other):
        return max(self._history(one) & self._history(other), key=lambda each: (len(self._history(each)), each))

    def _merged(self, ours, theirs):
        """The tree, and the paths that conflict."""
        base, ours, theirs = (self._files(each) for each in (self._fork(ours, theirs), ours, theirs))
        merged, conflicts = dict(ours), []
        for path in _differing(base, theirs):
            merged[path] = theirs.get(path)
            if ours.get(path) not in (base.get(path), theirs.get(path)):
                merged[path] = f"<<<<<<< {OURS}\n{ours.get(path)}=======\n{theirs.get(path)}>>>>>>> {THEIRS}\n"
                conflicts.append(path)
        return self._tree({path: text for path, text in merged.items() if text is not None}), conflicts

    def _patch(self, start, end):
        old, new = self._files(start), self._files(end)
        return "".join(f"+{path} {_id(old.get(path))} {_id(new.get(path))}\n" for path in _differing(old, new))

    def _changed_files(self, commit, *starts):
        new, starts = self._files(commit), starts or self._commits[commit].parents
        olds = [self._files(start) for start in starts] or [{}]
        entries = [f":M\0{path}\0" for old in olds for path in _differing(old, new)]
        return "".join([f"{commit}\0", *entries]) if entries else ""

    def _set(self, ref, commit):
        self._refs[ref] = commit
        if ref == HEADS + "main":
            self._reflog.append(commit)

    def _update_the_work_tree(self, commit):
        """Raises Failed rather than overwrite what is not committed."""
        old, new, present = self._files("HEAD"), self._files(commit), files_in(self._top)
        if any(present.get(path) != old.get(path) for path in _differing(old, new)):
            raise Failed
        for path in _differing(old, new):
            put(self._top, path, new.get(path))

    # Commands that read

    def git_rev_parse(self, _folder, options, words, _stdin):
        if "--git-common-dir" in options:
            return "sha1\n.git\n\n"
        if "--absolute-git-dir" in options:
            return f"{self._top}/.git"
        if "--symbolic-full-name" in options:
            return f"{self._resolve('HEAD')}\n{self._head}"
        return "\n".join(map(self._resolve, words))

    def git_for_each_ref(self, _folder, options, words, _stdin):
        refs = sorted(self._refs.items())
        if "--contains" in options:
            return "".join(ref for ref, commit in refs if words[0] in self._history(commit))
        refs = [(ref, commit) for ref, commit in refs if ref.startswith(tuple(words))]
        if "lstrip" in options[0]:
            return "".join(f"{ref.removeprefix(HEADS)} {commit}\n" for ref, commit in refs)
        return "".join(f"{ref} {commit} \n" for ref, commit in refs)

    def git_config(self, _folder, options, _words, _stdin):
        return "" if "--list" in options else "false"

    def git_worktree(self, *_):
        return f"worktree {self._top}\0branch {self._head}\0\0"

    def git_status(self, *_):
        committed, present = self._files("HEAD"), files_in(self._top)
        return "".join(f" M {path}\0" for path in _differing(committed, present) if path in committed)

    def git_merge_base(self, _folder, options, words, _stdin):
        if not options:
            return self._fork(*words)
        if self._resolve(words[0]) not in self._history(words[1]):
            raise Failed
        return ""

    def git_rev_list(self, _folder, options, words, _stdin):
        if "--walk-reflogs" in options:
            return "\n".join(self._reflog)
        if "..." in words[0]:
            one, other = map(self._history, words[0].split("..."))
            return "\n".join(sorted(one ^ other))
        commits = sorted(self._history(words[0]) - self._history(words[1].removeprefix("^")))
        return "\n".join(each for each in commits if len(self._commits[each].parents) == 1)

    def git_log(self, _folder, options, words, _stdin):
        if "-p" in options:  # looop searches this for secrets, and no story has one.
            return ""
        return "\n".join(self._commits[each].message for each in sorted(self._history(words[0])))

    def git_ls_tree(self, _folder, _options, words, _stdin):
        return "".join(f"100644 blob {blob_id(text)}\t{path}\0" for path, text in self._files(words[0]).items())

    def git_cat_file(self, _folder, options, words, stdin):
        if "-e" in options:
            return self._resolve(words[0])
        if options:
            return "\n".join(str(len(self._blobs[blob])) for blob in stdin.split())
        commit, _, path = words[1].partition(":")
        return self._files(commit).get(path) if path else self._blobs[commit]

    def git_diff_tree(self, _folder, options, words, stdin):
        if "--stdin" in options and "-z" in options:
            return "".join(self._changed_files(*line.split()) for line in stdin.splitlines())
        if "--stdin" in options:
            return "\n".join(self._patch(f"{commit}^", commit) for commit in stdin.split())
        if "-p" in options:
            return self._patch(*words)
        old, new = map(self._files, words)
        paths, end = _differing(old, new), "\0" if "-z" in options else "\n"
        if "--name-only" in options:
            return "".join(f"{path}\0" for path in paths if re.search(options[-1][2:], new.get(path, "")))
        if "--numstat" in options:
            return "".join(f"{int(path in new)}\t{int(path in old)}\t{path}{end}" for path in paths)
        rows = []
        for path in paths:
            how = {(False, True): "A", (True, False): "D", (True, True): "M"}[path in old, path in new]
            sides = (
                f":{100644 * (path in old):06} {100644 * (path in new):06} {_id(old.get(path))} {_id(new.get(path))}"
            )
            rows.append(f"{how}\0{path}\0" if "--name-status" in options else f"{sides} {how}\0{path}\0")
        return "".join(rows)

    def git_patch_id(self, _folder, _options, _words, stdin):
        return "\n".join(f"{blob_id(patch.strip())} {NOTHING}" for patch in stdin.split("\n\n") if patch.strip())

    def git_read_tree(self, _folder, _options, words, _stdin):
        self._index = self._files(words[0])

    def git_apply(self, _folder, _options, _words, stdin):
        """Only whether the patch could be undone."""
        for path, _, new in (line[1:].split() for line in stdin.splitlines()):
            if _id(self._index.get(path)) != new:
                raise Failed

    # Commands that write

    def git_commit_tree(self, _folder, options, words, stdin):
        message = words.pop() if "-m" in options else stdin
        return self._commit(self._resolve(words[0]), words[1:], message)

    def git_update_ref(self, folder, _options, words, _stdin):
        ref, commit, *expected = words
        if folder != self._top:
            self._other_refs[folder, ref.removeprefix("refs/")] = commit
        elif expected and self._refs.get(ref, "") != expected[0]:
            raise Failed
        else:
            self._set(ref, commit)

    def git_merge_tree(self, folder, _options, words, _stdin):
        tree, conflicts = self._merged(*(self._resolve(word, folder) for word in words))
        if conflicts:
            raise Failed("\0".join([tree, *conflicts, "", "CONFLICT (content)\n"]))
        return f"{tree}\0"

    def git_fetch(self, _folder, _options, words, _stdin):
        commit, _, ref = words[1].partition(":")
        if ref:
            if ref == self._head or self._refs[ref] not in self._history(commit):
                raise Failed
            self._set(ref, commit)

    def git_merge(self, _folder, options, words, _stdin):
        ours, theirs = self._resolve("HEAD"), self._resolve(words[0])
        if theirs in self._history(ours):
            return
        if ours not in self._history(theirs):
            tree, conflicts = self._merged(ours, theirs)
            if conflicts or "--ff-only" in options:
                raise Failed
            theirs = self._commit(tree, [ours, theirs], "A merge")
        self._update_the_work_tree(theirs)
        self._set(self._head, theirs)

    def git_reset(self, _folder, _options, words, _stdin):
        """Always `--hard`."""
        old, new = self._files("HEAD"), self._files(words[0])
        for path in _differing(files_in(self._top), new):
            if path in old or path in new:
                put(self._top, path, new.get(path))
        self._set(self._head, self._resolve(words[0]))

    def git_add(self, *_):
        """`commit` takes the paths that it is given from the work tree, so no index is kept."""

    def git_commit(self, _folder, _options, words, _stdin):
        message, path = words
        tree = self._tree(self._files("HEAD") | {path: (self._top / path).read_text()})
        self._set(self._head, self._commit(tree, [self._resolve("HEAD")], message))

    def git_switch(self, _folder, _options, words, _stdin):
        self._update_the_work_tree(words[0])
        self._head = HEADS + words[0]

    def git_branch(self, _folder, options, words, _stdin):
        if "-m" in options:
            self._refs[HEADS + words[1]] = self._resolve(words[0])
            del self._refs[HEADS + words[0]]
        else:
            self._refs[HEADS + words[0]] = self._resolve("HEAD")


def _differing(old, new):
    return sorted({path for path, _ in old.items() ^ new.items()})


def _id(text):
    return NOTHING if text is None else blob_id(text)
