"""The Kubernetes pool: a rank is a pod, and a session's volume is a claim."""
