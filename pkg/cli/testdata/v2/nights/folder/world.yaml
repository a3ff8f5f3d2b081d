timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}
seed: 1
groups: [{name: prod, nodes: 1}]
vms:
- {name: first, count: 2, machineType: n2-standard-32, labels: {wave: '1'}}
- {name: second, count: 2, machineType: n2-standard-32, labels: {wave: '2'}}
