"""Errors whose text is meant for people."""


class HubError(Exception):
    """Something that the hub can explain in one line."""


class SettingsError(HubError):
    """The settings cannot be used."""


class StateError(HubError):
    """The state folder cannot be used."""


class Refused(HubError):
    """A request that can never run, however long it waits."""


class Forbidden(Refused):
    """The caller is known, and may not do this."""


class TooMany(Refused):
    """A limit on how much one user may have at once."""


class TooLarge(HubError):
    """A request's body is over its limit."""


class NotSignedIn(HubError):
    """There is no token, or it is not valid."""


class NotFound(HubError):
    """There is no such thing, or none that the caller may know of."""


class Gone(NotFound):
    """It was there, and has been removed for good."""


class WrongState(HubError):
    """A request that does not fit the session's present state."""


class Unavailable(HubError):
    """Another system did not answer. It says nothing about any run, so the caller tries again."""


class AlreadyReported(Unavailable):
    """An outage that its source logs once, rather than each piece of work that it holds up."""


class NotListening(Unavailable):
    """Nothing has that port open in the rank."""


class DiskFull(Unavailable):
    """The state folder's disk has no room for this."""


def describe(error: BaseException) -> str:
    """One line for any exception, also for those that carry no text."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return " ".join(str(error).split()) or type(error).__name__
