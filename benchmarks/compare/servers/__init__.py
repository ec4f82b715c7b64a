"""What carries a job's log to its viewers: the hub, and its peers."""
