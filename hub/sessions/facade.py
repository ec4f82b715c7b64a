"""All that the web layer is given."""

from dataclasses import dataclass

from hub.delivery.webhooks import PersonalWebhooks
from hub.sessions.access import Access
from hub.sessions.overview import Overview
from hub.sessions.service import Sessions
from hub.sessions.steering import Steering
from hub.sessions.vault import Vault
from hub.settings.root import Settings


@dataclass(frozen=True, slots=True)
class Hub:
    settings: Settings
    sessions: Sessions
    steering: Steering
    overview: Overview
    access: Access
    vault: Vault
    webhooks: PersonalWebhooks
