# An archive unpacks like Pulsar's own, with bin/ and conf/. Try it with: goreleaser release --snapshot --clean
version: 2
project_name: pulsarkit

before:
  hooks: [sh release/manual, sh -c "sh release/notices >NOTICES"]

builds:
  - &admin
    id: pulsar-admin
    main: ./cmd/pulsar-admin
    binary: bin/pulsar-admin
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/pulsarkit/pulsarkit/pkg/internal/sys/version.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]
  - &client { <<: *admin, id: pulsar-client, main: ./cmd/pulsar-client, binary: bin/pulsar-client }
  - &daemon
    <<: *admin
    id: pulsar-daemon
    main: ./cmd/pulsar-daemon
    binary: bin/pulsar-daemon
    # Each platform also gets a Python wheel, with every program under cmd/.
    hooks:
      post:
        - cmd: sh release/wheel dist
          env: ["GOOS={{ .Os }}", "GOARCH={{ .Arch }}", "PULSARKIT_VERSION={{ .Version }}"]
  - &perf { <<: *admin, id: pulsar-perf, main: ./cmd/pulsar-perf, binary: bin/pulsar-perf }
  - &shell { <<: *admin, id: pulsar-shell, main: ./cmd/pulsar-shell, binary: bin/pulsar-shell }
  - { <<: *admin, id: pulsar-admin.exe, goos: [windows] }
  - { <<: *client, id: pulsar-client.exe, goos: [windows] }
  - { <<: *daemon, id: pulsar-daemon.exe, goos: [windows] }
  - { <<: *perf, id: pulsar-perf.exe, goos: [windows] }
  - { <<: *shell, id: pulsar-shell.exe, goos: [windows] }

archives:
  - id: unix
    ids: [pulsar-admin, pulsar-client, pulsar-daemon, pulsar-perf, pulsar-shell]
    wrap_in_directory: true
    files: [LICENSE, NOTICES, README.md, CONTRIBUTING.md, conf, completions, docs, man/*.1, { src: release/bin/*, dst: bin, strip_parent: true }]
  # Windows has no links, sh or man.
  - id: windows
    ids: [pulsar-admin.exe, pulsar-client.exe, pulsar-daemon.exe, pulsar-perf.exe, pulsar-shell.exe]
    formats: [zip]
    wrap_in_directory: true
    files: [LICENSE, NOTICES, README.md, CONTRIBUTING.md, conf, completions, docs]

# A package has no conf/ beside its commands, so each user has a home directory of their own.
nfpms:
  - formats: [deb, rpm]
    ids: [pulsar-admin, pulsar-client, pulsar-daemon, pulsar-perf, pulsar-shell]
    description: Apache Pulsar's command-line tools as native programs, with a bundled broker
    homepage: https://github.com/pulsarkit/pulsarkit
    maintainer: The pulsarkit maintainers
    license: Apache-2.0
    section: net
    bindir: /usr
    contents:
      - { src: man/*.1.gz, dst: /usr/share/man/man1/ }
      - { src: completions/pulsar-admin.bash, dst: /usr/share/bash-completion/completions/pulsar-admin }
      - { src: completions/pulsar-client.bash, dst: /usr/share/bash-completion/completions/pulsar-client }
      - { src: completions/pulsar-daemon.bash, dst: /usr/share/bash-completion/completions/pulsar-daemon }
      - { src: completions/pulsar-perf.bash, dst: /usr/share/bash-completion/completions/pulsar-perf }
      - { src: completions/pulsar-shell.bash, dst: /usr/share/bash-completion/completions/pulsar-shell }
      - { src: completions/*.fish, dst: /usr/share/fish/vendor_completions.d/ }
      - { src: completions/_*, dst: /usr/share/zsh/vendor-completions/, packager: deb }
      - { src: completions/_*, dst: /usr/share/zsh/site-functions/, packager: rpm }
      - { src: LICENSE, dst: /usr/share/doc/pulsarkit/copyright }
      - { src: NOTICES, dst: /usr/share/doc/pulsarkit/NOTICES }
      - { src: README.md, dst: /usr/share/doc/pulsarkit/README.md }
      - { src: CONTRIBUTING.md, dst: /usr/share/doc/pulsarkit/CONTRIBUTING.md }
      - { src: docs, dst: /usr/share/doc/pulsarkit/docs }
      - { src: conf, dst: /usr/share/doc/pulsarkit/conf }

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot.{{ .ShortCommit }}"

release:
  github: { owner: pulsarkit, name: pulsarkit }
  extra_files: [{ glob: dist/*.whl }]

checksum:
  name_template: checksums.txt
  extra_files: [{ glob: dist/*.whl }]
