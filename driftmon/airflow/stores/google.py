"""GCS from a `google_cloud_platform` connection. The Google provider signs in, and Arrow is given its tokens."""

import os
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from airflow.providers.google.common.hooks.base_google import GoogleBaseHook
from airflow.sdk import Connection
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import Request
from pyarrow import fs

from driftmon import storage
from driftmon.airflow.stores.common import refuse_fields, renewing, signing_in, uri_options
from driftmon.storage import filesystems
from driftmon.storage.uris import Address

_RENEW_BEFORE = timedelta(minutes=10)
_SIGN_IN_SECONDS = 20


def filesystem(connection: Connection, address: Address) -> Any:
    options = uri_options(connection, address, ["retry_limit_seconds"])
    extra = connection.extra_dejson
    refuse_fields(connection, {name: extra.get(name) for name in ("gcs.requester-pays", "gcs.session-kwargs")})
    storage.conceal(extra.get("client_secret"))
    with signing_in(connection, _is_outage):
        source = GoogleBaseHook(gcp_conn_id=connection.conn_id).get_credentials()
    universe = os.environ.get("GOOGLE_CLOUD_UNIVERSE_DOMAIN") or source.universe_domain
    scheme, _, host = (extra.get("gcs.endpoint") or f"storage.{universe}").rstrip("/").rpartition("://")
    limit = timedelta(seconds=float(options.get("retry_limit_seconds", filesystems.GCS_RETRY_SECONDS)))
    settings = {"scheme": scheme or "https", "endpoint_override": host, "retry_time_limit": limit}
    if isinstance(source, AnonymousCredentials):
        return fs.GcsFileSystem(anonymous=True, **settings)

    def credentials() -> tuple[str, datetime]:
        # google-auth keeps the expiry in UTC, without a zone.
        if not source.token or (
            source.expiry and source.expiry.replace(tzinfo=UTC) < datetime.now(UTC) + _RENEW_BEFORE
        ):
            with signing_in(connection, _is_outage):
                source.refresh(partial(Request(), timeout=_SIGN_IN_SECONDS))
        return source.token, source.expiry.replace(tzinfo=UTC) if source.expiry else datetime(2200, 1, 1, tzinfo=UTC)

    def build(current: tuple[str, datetime]) -> Any:
        token, expiry = current
        storage.conceal(token)
        return fs.GcsFileSystem(access_token=token, credential_token_expiration=expiry, **settings)

    return renewing(credentials, build)


def _is_outage(error: Exception) -> bool:
    return isinstance(error, TransportError) or (isinstance(error, GoogleAuthError) and error.retryable)
