# One pod of each kind, for a laptop. When NATS restarts, every primary runs once.
watcher: {replicas: 1}
indexer: {replicas: 1}
registrar: {replicas: 1}
nats: {replicas: 1, threads: 1, gcPercent: 10}
operators:
  control-plane: {replicas: 1}
