"""Print the lock: the installed version of each package that `deq-rul[dev]` needs, marked with its platforms.

What only another platform needs is not installed here, and is left for pip to choose there.
"""

import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

PLATFORMS = {
    "linux": {"os_name": "posix", "platform_system": "Linux"},
    "darwin": {"os_name": "posix", "platform_system": "Darwin"},
    "win32": {"os_name": "nt", "platform_system": "Windows"},
}
INSTALLED = {canonicalize_name(each.name): each for each in distributions()}
PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def requirements_of(name: str, extra: str) -> list[str]:
    if name == PROJECT["name"]:  # from the file, which may be newer than what is installed
        return PROJECT["optional-dependencies"][extra] if extra else PROJECT["dependencies"]
    return (INSTALLED[name].requires or []) if name in INSTALLED else []


def needed_on(platform: str) -> set[str]:
    environment = {"sys_platform": platform, **PLATFORMS[platform]}
    waiting = {(PROJECT["name"], ""), (PROJECT["name"], "dev")}
    seen = set()
    while waiting:
        name, extra = waiting.pop()
        seen.add((name, extra))
        for required in map(Requirement, requirements_of(name, extra)):
            if required.marker is None or required.marker.evaluate(environment | {"extra": extra}):
                waiting |= {(canonicalize_name(required.name), each) for each in ("", *required.extras)} - seen
    return {name for name, _ in seen} - {PROJECT["name"]}


def main() -> None:
    needed = {platform: needed_on(platform) for platform in PLATFORMS}
    for name in sorted(set().union(*needed.values()) & INSTALLED.keys()):
        version = Version(INSTALLED[name].version).public  # without a suffix such as +cpu, so that any build matches
        marker = " and ".join(f'sys_platform != "{each}"' for each in PLATFORMS if name not in needed[each])
        print(f"{name}=={version}" + (f" ; {marker}" if marker else ""))


if __name__ == "__main__":
    main()
