"""The `trainhub` command. Each command imports what it needs itself, so that `--help` is instant."""
