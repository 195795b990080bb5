"""Translate MLflow's exceptions into a cause and a remedy, without credentials."""

import re
from urllib.parse import unquote

from langscout.errors import UserError

MAX_DETAIL_LENGTH = 300
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_ACCESS_ERROR_CODES = ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED")


def redact_uri(text: str) -> str:
    """Return `text` without the user name and password of any URI in it."""
    return _CREDENTIALS.sub("", text)


def describe_failure(error: Exception, uri: str) -> str:
    """Describe why an MLflow call failed.

    Args:
        error: The exception that the call raised.
        uri: The tracking URI.

    Returns:
        Complete sentences with the cause and, where one is known, the remedy.
    """
    if isinstance(error, UserError):
        return str(error)
    message, location = str(error), redact_uri(uri)
    # MLflow raises one exception type for most causes, so they are matched by message.
    if "out-of-date database schema" in message:
        return (
            f"The schema of the MLflow database {location} does not match the installed MLflow. "
            f"Back the database up and run `mlflow db upgrade {location}`; if a newer MLflow "
            "wrote it, upgrade MLflow instead."
        )
    if "filesystem tracking backend" in message:
        return (
            f"MLFLOW_TRACKING_URI={location} selects MLflow's file store, which MLflow has "
            "disabled by default. Use a sqlite:/// or http(s):// URI (`mlflow migrate-filestore` "
            "converts existing runs), or set MLFLOW_ALLOW_FILE_STORE=true."
        )
    if "unsupported URI" in message:
        return (
            f"MLFLOW_TRACKING_URI={location} has a scheme that MLflow does not support. Use a "
            "sqlite:/// or http(s):// URI."
        )
    if getattr(error, "error_code", None) in _ACCESS_ERROR_CODES:
        return (
            f"The MLflow server at {location} denied access. Check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if "Max retries exceeded" in message and "SSLError" not in message:
        return f"MLflow is not answering at {location}. Start the server, or correct the URI."
    detail = " ".join(redact_uri(message).split())
    if (credentials := _CREDENTIALS.search(uri)) and (
        password := credentials[0].removesuffix("@").partition(":")[2]
    ):
        detail = detail.replace(password, "***").replace(unquote(password), "***")
    summary = f"{type(error).__name__}: {detail[:MAX_DETAIL_LENGTH]}"
    return f"MLflow failed at {location} ({summary})."
