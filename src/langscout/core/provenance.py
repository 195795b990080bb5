"""The commit and the package versions that are recorded with a result."""

import platform
import subprocess
from importlib.metadata import version


def get_git_commit() -> str | None:
    """Return HEAD of the working directory's repository, or None without a repository or git."""
    try:
        process = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return process.stdout.strip() if process.returncode == 0 else None


def get_versions(*packages: str) -> dict[str, str]:
    """Return the installed versions of Python, langscout and `packages`, by name."""
    versions = {package: version(package) for package in ("langscout", *packages)}
    return {"python": platform.python_version(), **versions}
