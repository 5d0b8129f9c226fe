"""Running a repo's `setup`: with looop's download cache, and of the person's only their package settings."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from looop.gateway.network import Network
from looop.gateway.proxy import PROXY_URL
from looop.host import files
from looop.host.bubblewrap import Mount
from looop.model.errors import RepoTrouble
from looop.model.frozen import frozen
from looop.model.secrets import MASK
from looop.model.workers import Check, CheckResult
from looop.repos.commands import as_one_word
from looop.repos.package_settings import PackageSettings
from looop.repos.repo import Repo
from looop.repos.shell import Shell, View
from looop.repos.views import throw_away_view
from looop.sandbox.mounts import is_private

DOWNLOADS = Path("/looop/downloads")
SHOWN_LINES = 12

_CACHES = {
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "POETRY_CACHE_DIR": "poetry",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm",
}
_SWITCHES = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_LINK_MODE": "copy",
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "POETRY_KEYRING_ENABLED": "false",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
}
_PROXY_SETTINGS = ("PIP_PROXY", "npm_config_proxy", "npm_config_https_proxy", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY")
_BARE_PIP = re.compile(r"\s*(python3? -m )?pip3? install ")


class SetupFailed(RepoTrouble):
    def __init__(self, repo: Repo, result: CheckResult, *, is_of_the_repo: bool, lacked_credentials: bool) -> None:
        name, output = shlex.quote(repo.settings.name), result.output.strip().splitlines()[-SHOWN_LINES:]
        problem = f"the setup of {name}, `{result.cmd}`, failed: {result.ending}"
        fix = f"mend that and run `looop repo check {name}`, or give another with `looop repo add {name} --setup CMD`"
        if "ERESOLVE" in result.output and "--legacy-peer-deps" not in result.cmd:
            lenient = as_one_word(f"{result.cmd} --legacy-peer-deps")
            fix = f"its dependencies conflict; try `looop repo add {name} --setup {lenient}`"
        super().__init__("\n".join([problem, *output]), fix)
        self.result, self.lacked_credentials = result, lacked_credentials
        self.is_of_the_repo = is_of_the_repo
        """Whether it failed on the person's own commit."""


@frozen
class Trust:
    is_persons_commit: bool
    """It then may reach any host, and fill the download cache."""
    has_credentials: bool


def tool_variables(repo: Repo, downloads: Path) -> dict[str, str]:
    """The same for a set-up and for what follows it, as some tools note these and complain of a change."""
    caches = {name: str(downloads / folder) for name, folder in _CACHES.items()}
    if _uses_pnpm(repo):  # pnpm before 11 knows only this name, of which npm warns at each start.
        caches["npm_config_store_dir"] = caches["pnpm_config_store_dir"]
    if downloads == DOWNLOADS:  # pnpm installs the version that a repo pins, and the person's own folder is read-only.
        caches["PNPM_HOME"] = str(repo.profile.home / ".pnpm")
    return caches | _SWITCHES


def _uses_pnpm(repo: Repo) -> bool:
    return "pnpm" in str(repo.settings.setup) or any(
        path.endswith("pnpm-lock.yaml") for path in repo.entries(repo.base)
    )


def run_setup(repo: Repo, shell: Shell, view: View, trust: Trust) -> None:
    """Raises SetupFailed."""
    persons = repo.package_settings
    settings = persons if trust.has_credentials else persons.without_credentials()
    reached: set[str] = set()
    network = Network(
        hosts=settings.hosts if trust.is_persons_commit or trust.has_credentials else [],
        read_only_hosts=[] if trust.is_persons_commit else [*settings.hosts, *repo.folder.learned_hosts()],
        certificates=settings.paths(repo.profile.home),
        is_open=trust.is_persons_commit,
        always_proxied=True,
        proxy=persons.proxy,
        on_reached=reached.add,
    )
    files.make_folder(repo.folder.downloads)
    with repo.folder.scratch() as scratch:
        env = {"NODE_NO_WARNINGS": "1"} | settings.variables | dict(view.env)  # Node warns of the proxy at each start.
        if shell.sandbox.confines:
            env |= dict.fromkeys(_PROXY_SETTINGS, PROXY_URL) if persons.proxy else {}
            view = replace(view, mounts=[*view.mounts, *_mounts(repo, shell, settings, trust, scratch)])
        result = _masking(shell, persons).run(Check(_command(repo), by_person=True), replace(view, env=env), network)
    if trust.is_persons_commit:
        repo.folder.learn(reached)
    if result.code != 0:
        result = replace(result, cmd=str(repo.settings.setup), output=_masked(result.output, persons))
        raise SetupFailed(repo, result, is_of_the_repo=trust.is_persons_commit, lacked_credentials=settings != persons)


def _command(repo: Repo) -> str:
    """The sandbox's Python cannot be installed into, so a bare `pip install` gets a virtual environment."""
    setup = str(repo.settings.setup)
    return f"python3 -m venv .venv && {setup}" if _BARE_PIP.match(setup) and "venv" not in setup else setup


def _mounts(repo: Repo, shell: Shell, settings: PackageSettings, trust: Trust, scratch: Path) -> list[Mount]:
    home = repo.profile.home
    mounts = [Mount("read", path) for path in settings.paths(home) if not is_private(repo.profile, path)]
    mounts += settings.mounts(home, scratch / "settings")
    if trust.is_persons_commit:
        return [*mounts, Mount("write", DOWNLOADS, repo.folder.downloads)]
    return [*mounts, throw_away_view(shell, repo.folder.downloads, scratch / "downloads", DOWNLOADS)]


def _masking(shell: Shell, settings: PackageSettings) -> Shell:
    if not settings.secrets:
        return shell
    return replace(
        shell,
        log=lambda text: shell.log(_masked(text, settings)),
        on_line=lambda text: shell.on_line(_masked(text, settings)),
    )


def _masked(text: str, settings: PackageSettings) -> str:
    for secret in settings.secrets:
        text = text.replace(secret, MASK)
    return text
