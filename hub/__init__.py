"""trainhub: queues training runs, starts them in a pool, and carries their logs to every reader."""
