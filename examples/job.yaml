# trainhub run -f examples/job.yaml
command: python3 examples/two_ranks.py
nodes: 2
gpus: 0
memory: 256Mi
stop_grace: 30s
description: A small network learns a circle
env:
  OMP_NUM_THREADS: 1
labels:
  project: circles
