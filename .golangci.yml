version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - unconvert
    - wastedassign
  settings:
    staticcheck:
      # The defaults, less QF1008: vm.Settings.Equal says what is compared, and vm.Equal would not.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
