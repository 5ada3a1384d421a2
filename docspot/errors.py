"""The exceptions that docspot raises on purpose. Each message names the file and the remedy."""


class DocspotError(Exception):
    """The operation failed, and none of its work was done."""

    exit_status = 1


class UsageError(DocspotError):
    """An argument or option is invalid."""

    exit_status = 2


class UnreadableFile(DocspotError):
    """An input file is missing, damaged, encrypted or over a limit."""


class LockedFile(UnreadableFile):
    """A file is encrypted, and the password is missing or wrong."""


class UnopenedFile(UnreadableFile):
    """The operating system could not open or read a file, whose content may be valid."""


class BadQuery(DocspotError):
    """A query has too little content to search for, or is of the wrong kind for the index."""


class BadIndex(DocspotError):
    """An index, a model file or a review file cannot be used."""


class DamagedIndex(BadIndex):
    """Data in an index fails its integrity check."""


def build_open_error(path: object, error: OSError) -> UnopenedFile:
    """Return the exception to raise when opening the file or directory `path` failed with `error`."""
    if isinstance(error, FileNotFoundError):
        return UnopenedFile(f"{path} does not exist. Check the path.")
    return UnopenedFile(f"{path} cannot be opened ({error.strerror}). Check the path and its permissions.")
