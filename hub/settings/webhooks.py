"""[webhooks]"""

import re
from typing import Annotated, Self

from pydantic import SecretStr, model_validator

from hub.settings.section import BadKey, Section, matching
from hub.settings.server import WebUrl

_HOST = re.compile(r"((\*\.)?[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?")


class WebhookSettings(Section):
    url: WebUrl | None = None
    secret: SecretStr | None = None
    allowed_hosts: tuple[
        Annotated[str, matching(_HOST, "a host, such as hooks.example.org or *.lab:8443")], ...
    ] = ()

    @model_validator(mode="after")
    def _signed(self) -> Self:
        if self.url and (self.secret is None or len(self.secret.get_secret_value()) < 16):
            raise BadKey("secret", "is needed to sign the calls, and should have at least 16 characters")
        if self.secret and not self.url:
            raise BadKey("url", "is required beside secret")
        return self
