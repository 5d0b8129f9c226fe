"""A package index on loopback, for pip and npm, with packages that it makes itself."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from contextlib import contextmanager

from tests.support.services import serving

# A build backend that needs no download. It installs the package in src/, as a copy or as editable.
BACKEND = """\
import pathlib, tomllib, zipfile

def wheel(folder, files):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    needs = [f"Requires-Dist: {each}" for each in project.get("dependencies", [])]
    for extra, listed in project.get("optional-dependencies", {}).items():
        needs += [f"Provides-Extra: {extra}", *(f"Requires-Dist: {each}; extra == '{extra}'" for each in listed)]
    info = {"METADATA": "\\n".join(["Metadata-Version: 2.1", "Name: app", "Version: 1", *needs]), "RECORD": ""}
    info["WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any"
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as archive:
        for name, text in (files | {f"app-1.dist-info/{name}": text for name, text in info.items()}).items():
            archive.writestr(name, text)
    return "app-1-py3-none-any.whl"

def build_wheel(folder, *_, **__):
    return wheel(folder, {path.name: path.read_text() for path in pathlib.Path("src").glob("*.py")})

def build_editable(folder, *_, **__):
    return wheel(folder, {"app.pth": str(pathlib.Path("src").resolve())})
"""


def python_project(*dependencies):
    """Its `double` is wrong, and its check needs the package `helper`."""
    return {
        "pyproject.toml": f"""\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "app"
version = "1"
dependencies = {json.dumps(dependencies)}
optional-dependencies.test = ["helper"]
""",
        "backend.py": BACKEND,
        "src/app.py": "def double(n):\n    return n * 3\n",
        "tests/check.py": "import app, helper\nprint('helper from', helper.SOURCE)\nassert app.double(2) == 4\n",
    }


def wheel(name, source, code=""):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{name}.py", f"SOURCE = {source!r}\n{code}")
        archive.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        archive.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{name}-1.dist-info/RECORD", "")
    return data.getvalue()


def tarball(name, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in (files | {"package.json": json.dumps({"name": name, "version": "1.0.0"})}).items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


class Index:
    """It has a package of every name, which says that it came from `source`."""

    def __init__(self, source):
        self.source, self.url, self.password, self.seen = source, "", None, []
        self.wheels, self.tarballs = {}, {}

    def answer(self, request):
        self.seen.append(request.route)
        login = request.headers["Authorization"] or ""
        if self.password and self.password not in (login[7:], _password_in(login)):
            return 401, b"", {"WWW-Authenticate": "Basic"}
        kind, name = request.route.strip("/").split("/")[:2]
        match kind:
            case "simple":
                file = self.wheels.get(name, (f"{name}-1-py3-none-any.whl",))[0]
                return 200, f'<a href="/wheels/{name}/{file}">{file}</a>'.encode(), {"Content-Type": "text/html"}
            case "wheels":
                return 200, self.wheels[name][1] if name in self.wheels else wheel(name, self.source), {}
            case "npm":
                return 200, self._npm_listing(name), {}
            case "tarballs":
                return 200, self._tarball(name), {}
        return 200, f"{name} from {self.source}\n".encode(), {}

    def _tarball(self, name):
        if name not in self.tarballs:
            self.tarballs[name] = tarball(name, {"index.js": f"exports.source = {self.source!r}"})
        return self.tarballs[name]

    def _npm_listing(self, name):
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(self._tarball(name)).digest()).decode()}"
        dist = {"tarball": f"{self.url}/tarballs/{name}/{name}.tgz", "integrity": integrity}
        version = {"name": name, "version": "1.0.0", "dist": dist}
        return {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}


def _password_in(login):
    return base64.b64decode(login[6:]).decode().partition(":")[2] if login.startswith("Basic ") else None


@contextmanager
def package_index(source="the private index", host="127.0.0.1"):
    index = Index(source)
    with serving(index.answer, host=host) as server:
        index.host = f"{host}:{server.server_port}"
        index.url = f"http://{index.host}"
        yield index
