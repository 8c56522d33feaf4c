"""The data in the tests' bucket `lake`, and connections to it."""

import base64
import hmac
from urllib.parse import urlencode

from tests.monitors import day, table
from tests.stores import AZURE_KEY, S3_KEY, S3_REGION, S3_SECRET

DAYS = [table(day(number).toordinal(), shift=number == 3) for number in range(4)]
FILE = "my table/date=2024-03-01/part-0.parquet"
TOKEN = "google-token-hunter2"


def aws(address, secret=S3_SECRET, **extra):
    extra = {"endpoint_url": f"http://{address}", "region_name": S3_REGION} | extra
    return {"conn_type": "aws", "login": S3_KEY, "password": secret, "extra": extra}


def google(address, key, **extra):
    extra = {"keyfile_dict": key, "gcs.endpoint": f"http://{address}"} | extra
    return {"conn_type": "google_cloud_platform", "extra": extra}


def sas_token(permissions="rwdlac", key=AZURE_KEY):
    """An account SAS, signed as Azure's REST documentation says for version 2019-12-12."""
    fields = {"sp": permissions, "ss": "b", "srt": "sco", "se": "2200-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "shop\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(**fields)
    signature = base64.b64encode(hmac.digest(base64.b64decode(key), signed.encode(), "sha256")).decode()
    return urlencode(fields | {"sig": signature})
