# An archive unpacks like Pulsar's own, with bin/ and conf/. Try it with: goreleaser release --snapshot --clean
version: 2
project_name: pulsarkit

builds:
  - &command
    id: pulsar-admin
    main: ./cmd/pulsar-admin
    binary: bin/pulsar-admin
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true] # The version is the one that the toolchain records.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
  - { <<: *command, id: pulsar-client, main: ./cmd/pulsar-client, binary: bin/pulsar-client }
  - { <<: *command, id: pulsar-daemon, main: ./cmd/pulsar-daemon, binary: bin/pulsar-daemon }

archives:
  - wrap_in_directory: true
    files: [LICENSE, README.md, conf/*, completions/*, docs/*]
    format_overrides:
      - { goos: windows, formats: [zip] }

release:
  github: { owner: pulsarkit, name: pulsarkit }

checksum:
  name_template: checksums.txt
