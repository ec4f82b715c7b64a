"""What a rank's shells begin with, secrets included."""

import time

from hub.model.run import Run
from hub.pool.preparing import prepare_script
from hub.pool.protocol import Pool
from hub.pool.stages import exports
from hub.sessions.vault import Vault
from hub.store.sealed import Seal


class Environments:
    def __init__(self, vault: Vault, seal: Seal) -> None:
        self._vault, self._seal = vault, seal

    def notebook_token(self, run: Run) -> str:
        return self._seal.sign(f"the notebook of run {run.id}")

    async def preamble(self, run: Run, rank: int, pool: Pool) -> list[str]:
        lines = await self._exports(run, rank, pool)
        return [*lines, 'cd "$HUB_CODE_DIR" || exit'] if run.job.code else lines

    async def preparation(self, run: Run, rank: int, pool: Pool) -> str:
        name = run.job.code.secret if run.job.code else None
        secret = (await self._vault.reveal(run.key.user, [name]))[name] if name else None
        return prepare_script(run.job, await self._exports(run, rank, pool), secret)

    async def _exports(self, run: Run, rank: int, pool: Pool) -> list[str]:
        secrets = await self._vault.reveal(run.key.user, run.job.secrets)
        if run.job.kind == "debug":
            secrets |= {"JUPYTER_TOKEN": self.notebook_token(run), "HUB_NOTEBOOK_PATH": f"/{run.id}/"}
        return exports(run, rank, pool.environment(run, rank), secrets, time.time())
