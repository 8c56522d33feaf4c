"""S3 from an `aws` connection. The Amazon provider resolves it, and Arrow is set up to match the provider's client."""

import re
from typing import Any

from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook
from airflow.sdk import Connection
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.utils import get_environ_proxies
from pyarrow import fs

from driftmon import storage
from driftmon.airflow.stores.common import refuse_fields, renewing, signing_in, uri_options
from driftmon.errors import ConfigError
from driftmon.storage.uris import Address

# Unless the connection says otherwise. With boto's own limits, a store that does not answer takes five minutes.
_LIMITS = Config(connect_timeout=10, read_timeout=20, retries={"mode": "standard", "total_max_attempts": 2})
_USUAL_ENDPOINT = re.compile(r"https://s3(\.[a-z0-9-]+)?\.amazonaws\.com")


def filesystem(connection: Connection, address: Address) -> Any:
    region = uri_options(connection, address, ["region"]).get("region")
    storage.conceal(connection.password)
    with signing_in(connection, _is_outage):
        config = _LIMITS.merge(AwsBaseHook(connection.conn_id, client_type="s3").config)
        hook = AwsBaseHook(connection.conn_id, client_type="s3", config=config, region_name=region)
        storage.conceal(hook.conn_config.aws_secret_access_key, hook.conn_config.aws_session_token)
        session = hook.get_session()
        endpoint = hook.conn_config.get_service_endpoint_url("s3")
        if proxy := hook.service_config.get("proxy-uri"):
            config = config.merge(Config(proxies={"http": proxy, "https": proxy}))
        client = session.client("s3", endpoint_url=endpoint, config=config, verify=hook.verify)
        _refuse_what_arrow_lacks(connection, hook, client)
        source = None if config.signature_version is UNSIGNED else session.get_credentials()
        trusted = hook.verify or session._session.get_config_variable("ca_bundle")
        settings = _network(client) | {
            "region": region or _bucket_region(client, address.authority),
            "tls_ca_file_path": trusted if isinstance(trusted, str) else None,
        }

    def credentials() -> Any:
        with signing_in(connection, _is_outage):
            return source and source.get_frozen_credentials()  # boto renews them 15 minutes before they expire

    def build(keys: Any) -> Any:
        if keys is None:
            return fs.S3FileSystem(anonymous=True, **settings)
        storage.conceal(keys.secret_key, keys.token)
        return fs.S3FileSystem(
            access_key=keys.access_key, secret_key=keys.secret_key, session_token=keys.token, **settings
        )

    return renewing(credentials, build)


def _refuse_what_arrow_lacks(connection: Connection, hook: Any, client: Any) -> None:
    if hook.verify is False and client.meta.endpoint_url.startswith("https"):
        raise ConfigError(
            f"driftmon cannot honour `verify: false` in the connection {connection.conn_id}, because Arrow always "
            "checks certificates. Set `verify` to the path of the store's CA certificate."
        )
    given = hook.config
    fields = {
        "config_kwargs.client_cert": given.client_cert,
        "config_kwargs.proxies_config": given.proxies_config,
        "config_kwargs.signature_version": given.signature_version not in (None, UNSIGNED, "s3v4", "v4"),
        "config_kwargs.s3.use_accelerate_endpoint": (client.meta.config.s3 or {}).get("use_accelerate_endpoint"),
        "service_config.s3.signer": hook.service_config.get("signer"),
    }
    refuse_fields(connection, fields)


def _network(client: Any) -> dict[str, Any]:
    """Return the settings with which Arrow reaches the same endpoint as this client, by the same route."""
    endpoint, config = client.meta.endpoint_url, client.meta.config
    style = (config.s3 or {}).get("addressing_style")
    proxies = get_environ_proxies(endpoint) if config.proxies is None else config.proxies
    proxy = proxies.get(endpoint.partition(":")[0])
    return {
        # Left alone, Arrow finds the endpoint of the bucket's region, and puts the bucket's name in the host.
        "endpoint_override": None if _USUAL_ENDPOINT.fullmatch(endpoint) and style != "path" else endpoint,
        "force_virtual_addressing": style == "virtual" or (style != "path" and "://s3-fips." in endpoint),
        "proxy_options": proxy and (proxy if "://" in proxy else f"http://{proxy}"),
        "connect_timeout": config.connect_timeout,
        "request_timeout": config.read_timeout,
    }


def _bucket_region(client: Any, bucket: str) -> str:
    """Ask the store where the bucket is. boto follows a redirect to another region, but Arrow does not."""
    try:
        answer = client.head_bucket(Bucket=bucket)
    except exceptions.ClientError as error:  # S3 names the region even to those who may not list the bucket
        answer = error.response
    return str(answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region") or client.meta.region_name)


def _is_outage(error: Exception) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return bool(status >= 500 or status == 429 or "Throttl" in error.response["Error"].get("Code", ""))
    network = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.CredentialRetrievalError
    return isinstance(error, network) and not isinstance(error, exceptions.SSLError)
