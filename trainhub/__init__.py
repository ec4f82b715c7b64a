"""The Python client of trainhub. These names are public; nothing in the `hub` package is."""

from hub.client.client import Client
from hub.client.errors import ApiError, ClientError, Unreachable
from hub.client.events import End, Event, Gap, Log, Offline, StateChange
from hub.model.report import Failure, File, QueuePlace, RankReport, Session

__all__ = [
    "ApiError",
    "Client",
    "ClientError",
    "End",
    "Event",
    "Failure",
    "File",
    "Gap",
    "Log",
    "Offline",
    "QueuePlace",
    "RankReport",
    "Session",
    "StateChange",
    "Unreachable",
]
