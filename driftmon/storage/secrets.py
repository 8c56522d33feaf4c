"""Keeping credentials out of configs, and out of the messages that quote a store or a config."""

import os
import re
from urllib.parse import quote, unquote

from driftmon.errors import ConfigError
from driftmon.storage.uris import is_uri

_SECRET_NAME = r"[\w.-]{0,40}(?:secret|token|passw|pwd|credential(?!_kind)|signature|key)[\w.-]{0,40}|sig|sas|auth"
_PARAMETER = re.compile(rf"([?&;#](?!var-)(?:{_SECRET_NAME})=)[^\s&;'\"<>]*", re.IGNORECASE)  # var-: Grafana's
# `user:password@`, but not `host:port/a@b`. A password may hold a slash, as an AWS secret key does.
_LOGIN = re.compile(r"(://)[^/:@\s]*:(?!\d+/)[^@\s]{0,2000}(?=@)")
_AUTHORIZATION = re.compile(r"\b(Bearer |Basic |SharedKey |Signature=)(?![a-z]+\b)[\w.~+/=:%-]{8,}")
_TOKEN = re.compile(r"\b()(?:ya29\.|eyJ[\w-]{8,}\.)[\w.-]+")  # Google's access tokens, and JSON web tokens
_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET")
_SHORTEST = 6  # hiding a shorter text wherever it occurs would garble messages

_known: set[str] = set()


def refuse_secret(uri: str) -> str:
    """Return the path or URI, unless it holds a password, a key or a signature. The error does not repeat it."""
    plain = re.sub(r"\s", "_", unquote(uri))  # an option may be an address too, as a proxy's is, and be encoded
    if is_uri(uri) and (_LOGIN.search(plain) or _PARAMETER.search(plain)):
        raise ConfigError("The address holds a secret. Supply it through the environment or an Airflow connection.")
    return uri


def conceal(*secrets: str | None) -> None:
    """Note credentials that this process has been given, so that `redact` removes them wherever they are quoted."""
    for secret in filter(None, secrets):
        _known.update((secret, quote(secret, safe=""), unquote(secret)))


def redact(text: str) -> str:
    """Replace known credentials with ***, and also whatever looks like a login, a signature or a token."""
    known = {*_known, *(os.environ.get(name, "") for name in _VARIABLES)}
    for secret in sorted((secret for secret in known if len(secret) >= _SHORTEST), key=len, reverse=True):
        text = text.replace(secret, "***")
    for pattern in (_LOGIN, _PARAMETER, _AUTHORIZATION, _TOKEN):
        text = pattern.sub(r"\1***", text)
    return text
