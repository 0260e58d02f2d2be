"""What can go wrong with the store itself."""


class StorageUnavailable(Exception):
    """The database cannot be reached or written, as with a full disk. The work may be tried again."""


class AlreadyServing(Exception):
    """Another service is using this data."""


class NewerData(Exception):
    """A newer release wrote this data."""
