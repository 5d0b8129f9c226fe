"""Node projects: npm, pnpm and yarn."""

import posixpath
import re
import shlex
from typing import Any

from looop.repos.documents import table
from looop.repos.proposals.base import Folder, Proposal

_BY_LOCK_FILE = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "yarn.lock": "yarn install --frozen-lockfile",
}
_ENTRY_POINTS = ("main", "module", "exports", "bin")


def propose(folder: Folder) -> Proposal | None:
    if not folder.has("package.json"):
        return None
    manifest, root = folder.document("package.json"), _workspace_root(folder)
    install = _install(root)
    manager = install.split()[0]
    if root.prefix != folder.prefix:
        install = f"cd {posixpath.relpath(f'/{root.prefix}', f'/{folder.prefix}')} && {install}"
    has_tests = "no test specified" not in str(table(manifest, "scripts").get("test", "no test specified"))
    builds = [*_build_of_its_neighbours(manifest, root, manager), *_own_build(folder, manifest, manager)]
    return Proposal(install, " && ".join(builds) or None, f"{manager} test" if has_tests else None)


def _workspace_root(folder: Folder) -> Folder:
    if folder.has(*_BY_LOCK_FILE):
        return folder
    return next(filter(_is_a_workspace, folder.with_parents), folder)


def _is_a_workspace(folder: Folder) -> bool:
    return folder.has("pnpm-workspace.yaml") or "workspaces" in folder.document("package.json")


def _install(root: Folder) -> str:
    named = str(root.document("package.json").get("packageManager", "")).partition("@")[0]
    locked = [install for name, install in _BY_LOCK_FILE.items() if root.has(name) and install.startswith(named)]
    if locked:
        is_a_modern_yarn = locked[0].startswith("yarn") and root.has(".yarnrc.yml")
        return "yarn install --immutable" if is_a_modern_yarn else locked[0]
    if named in ("pnpm", "yarn"):
        return f"{named} install"
    return "pnpm install" if root.has("pnpm-workspace.yaml") else "npm install"


def _build_of_its_neighbours(manifest: dict[str, Any], root: Folder, manager: str) -> list[str]:
    """The packages of the same workspace that it needs, if they have to be built. Each follows those that it needs."""
    if not _is_a_workspace(root):
        return []
    paths = [path for path in root.paths if path.endswith("/package.json") and not re.search(r"fixture|template", path)]
    neighbours = {str(found.get("name")): found for found in map(root.document, paths)}
    ordered: list[str] = []

    def visit(package: dict[str, Any]) -> None:
        for name in (*table(package, "dependencies"), *table(package, "devDependencies")):
            if neighbour := neighbours.pop(name, None):
                visit(neighbour)
                if "build" in table(neighbour, "scripts"):
                    ordered.append(name)

    neighbours.pop(str(manifest.get("name")), None)
    visit(manifest)
    form = {
        "npm": "npm run build --workspace={}",
        "pnpm": "pnpm --filter={} run build",
        "yarn": "yarn workspace {} run build",
    }
    return [form[manager].format(shlex.quote(name)) for name in ordered]


def _own_build(folder: Folder, manifest: dict[str, Any], manager: str) -> list[str]:
    """Only if its tests load what the build makes, and do not build it themselves."""
    scripts = table(manifest, "scripts")
    script = next((name for name in ("build", "compile", "prepare") if name in scripts), None)
    testing = f"{scripts.get('pretest')} {scripts.get('test')}"
    entry_points = re.findall(r"'(?:\./)?([\w.-]+)/[^']*\.[cm]?js'", str([manifest.get(key) for key in _ENTRY_POINTS]))
    made = {name for name in entry_points if not any(path.startswith(f"{name}/") for path in folder.paths)}
    if not (script and made) or re.search(rf"\b{script}\b(?!/)", testing):
        return []
    loaded = "|".join(map(re.escape, made))
    name = re.escape(str(manifest.get("name")))
    pattern = rf"""(from|import|require)[ (]+["'](\.\./?|(\.\.?/)+({loaded})(/.*)?|{name})["']"""
    tests = [f":(glob){folder.prefix}**/{each}" for each in ("*test*/**", "*test*", "*spec*")]
    is_loaded = folder.repo.git.succeeds("grep", "-qE", pattern.replace("\\-", "-"), folder.repo.base, "--", *tests)
    return [f"{manager} run {script}"] if is_loaded or re.search(rf"\b({loaded})/", testing) else []
