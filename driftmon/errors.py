"""Failures that are the user's to mend. Each message names the cause and the remedy, and needs no traceback."""


class DriftmonError(Exception):
    """The check could not run or publish."""

    exit_status = 1


class ConfigError(DriftmonError, ValueError):
    """Bad usage or a bad setting. A retry cannot help."""

    exit_status = 2


class DataError(DriftmonError, ValueError):
    """The data cannot be read or scored as it is. A retry cannot help."""


class TransientError(DriftmonError):
    """A network, a store or a gateway failed. A retry may help."""
