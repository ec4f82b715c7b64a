apiVersion: v2
name: trainhub
description: A hub that queues, runs and streams multi-node training jobs
version: 0.1.0
appVersion: 0.1.0
