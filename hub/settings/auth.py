"""[auth]"""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from hub.settings.section import BadKey, Duration, ExistingFile, Section


class AuthSettings(Section):
    jwt_secret: SecretStr | None = None
    jwt_public_key_file: ExistingFile | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_user_claim: str = "sub"
    jwt_admin_claim: str = "admin"
    jwt_longest_life: Duration = Field(86400.0, gt=0)
    key_file: ExistingFile | None = None

    @model_validator(mode="after")
    def _one_strong_key(self) -> Self:
        if self.jwt_secret is not None and len(self.jwt_secret.get_secret_value()) < 32:
            raise BadKey("jwt_secret", "should have at least 32 characters; try `openssl rand -hex 32`")
        if self.jwt_secret and self.jwt_public_key_file:
            raise BadKey("jwt_secret", "give either this or jwt_public_key_file")
        for key in sorted(self.model_fields_set - {"key_file"}):
            if not self.jwt_secret and not self.jwt_public_key_file:
                raise BadKey(key, "needs jwt_secret or jwt_public_key_file")
        return self
