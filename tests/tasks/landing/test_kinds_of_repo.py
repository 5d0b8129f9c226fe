"""Landing works wherever a worker does."""

import pytest

from tests.support.landing import Landings
from tests.support.loop import Repo
from tests.support.packages import package_index
from tests.support.project import INSTALL, clone

pytestmark = pytest.mark.slow


def lands_two(main):
    main.ready("one", two="echo fixed > app.txt")
    assert main.land("one", "two") == {"one": "landed", "two": "landed"}, main.loop.troubles
    assert main.landed == ["one", "two"]


@pytest.mark.parametrize("options", ["--depth=1", "--filter=blob:none", "--filter=tree:0", "--bare"])
def test_any_kind_of_clone(main, options):
    main.repo.commit({"dir/more": ""})
    clone(main, options)
    lands_two(main)


def test_a_clone_with_no_main_of_its_own(main):
    repo = clone(main)
    repo.git("checkout", "-qb", "feature")
    repo.git("branch", "-D", "main")
    lands_two(main)


@pytest.mark.parametrize("options", [["--object-format=sha256"], ["--separate-git-dir=../apart"]])
def test_other_kinds_of_repository(main, options):
    (path := main.loop.folder / "other").mkdir()
    main.repo = Repo.at(path)
    main.repo.git("init", "-q", "-b", "main", *options)
    main.repo.commit({"app.txt": "broken\n"})
    main.set(path=str(path))
    lands_two(main)
    assert ((path / "app.txt").read_text(), main.repo.git("status", "--porcelain")) == ("fixed\n", "")


def test_a_package_with_a_submodule_and_names_that_are_not_plain(main):
    inner = Repo(main.loop.folder / "inner", {"data": ""})
    main.repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner.path), "vendor")
    main.repo.commit({"package/app.txt": "broken\n"})
    main.set(path=str(main.repo.path / "package"), verify="test -e ../vendor/data")
    main.ready(odd="""touch 'a b' "$(printf 'caf\\351\\nx')" ./-n ':(glob)*'""")
    main.ready("one")
    assert (set(main.land("one", "odd").values()), main.repo.git("status", "--porcelain")) == ({"landed"}, "")
    assert len(list((main.repo.path / "package").iterdir())) == 6


def test_a_new_dependency_is_installed_for_the_check_of_what_lands(loop, sandboxed):
    with package_index() as index:
        loop.env["PIP_INDEX_URL"] = index.url
        files, passes = (
            {"install.py": INSTALL, "requirements.txt": "left\n"},
            "cd deps && cat $(cat ../requirements.txt)",
        )
        main = Landings(loop, files, passes, setup="python3 install.py")
        main.ready("one", two="echo right >> requirements.txt")
        assert (set(main.land("one", "two").values()), len(main.runs)) == ({"landed"}, 1)


def test_a_file_in_lfs_arrives_whole(main):
    main.add_tools("git-lfs")
    main.repo.env = main.loop.env
    main.repo.git("lfs", "install", "--skip-repo")
    main.repo.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    main.ready("one", big="echo large > big.bin")
    main.set(verify="grep -q large big.bin")
    assert set(main.land("one", "big").values()) == {"landed"}
    assert ((main.repo.path / "big.bin").read_text(), "sha256" in main.on_main("big.bin")) == ("large\n", True)
