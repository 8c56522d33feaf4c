"""All that the command and Airflow share around scoring: which window, when, storing, paging and publishing.

Importing this loads no numerical library, because Airflow parses DAG files again and again.
"""

from driftmon.operations.checking import check
from driftmon.operations.paging import paging_checks

__all__ = ["check", "paging_checks"]
