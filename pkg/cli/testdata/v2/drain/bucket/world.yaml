timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}
buckets: [acme-migrations]
seed: 1
groups: [{name: prod, nodes: 2, overcommit: true}]
vms: [{name: app, count: 3, node: prod-2}, {name: other, node: prod-1}]
