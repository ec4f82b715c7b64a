"""What a job, a run and a node are, and the rules between them. Pure: no I/O and no clock."""
