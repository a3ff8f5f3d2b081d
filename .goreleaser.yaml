# `make dist` runs this, and sets VERSION and LDFLAGS.
version: 2
project_name: soletenant
snapshot:
  version_template: "{{ .Env.VERSION }}"
builds:
  - main: ./cmd/soletenant
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w {{ .Env.LDFLAGS }}"]
    mod_timestamp: "946684800"
archives:
  - wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    # Fixed times and owners make the same source give the same checksums.
    builds_info: &fixed {owner: root, group: root, mtime: "2000-01-01T00:00:00Z"}
    files:
      - {src: LICENSE, info: *fixed}
      - {src: README.md, info: *fixed}
      - {src: docs, info: *fixed}
      - {src: bin/completions, dst: completions, info: *fixed}
