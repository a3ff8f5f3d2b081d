timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}
seed: 1
groups: [{name: prod, nodes: 1, overcommit: true}, {name: b, zone: us-central1-b, nodes: 1}, {name: c, zone: us-central1-c, nodes: 1}]
behaviour: {refuseOutputOnly: true}
clusters:
- name: main
  pools: [{name: apps, size: 3, initialNodeCount: 1, minNodes: 1, maxNodes: 5, extra: {futureField: kept, config: {labels: {sandbox.gke.io/runtime: gvisor, team: shop}}}}]
