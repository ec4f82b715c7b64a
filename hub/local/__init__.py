"""The local pool: ranks are processes of the hub's own user, on pretend nodes of this machine."""
