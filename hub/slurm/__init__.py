"""The Slurm pool, through slurmrestd and a shared folder, and the import of the cluster's other jobs."""
