version: "2"
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines: { max-len: 120, tab-len: 4, reformat-tags: false }
    goimports:
      local-prefixes: [github.com/pulsarkit/pulsarkit]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocognit
    - misspell
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  exclusions:
    rules:
      # Only a main function, and what it is given, touch the process.
      - { path: '^(cmd|bench|compat)/|^pkg/cli/cli\.go$|^pkg/internal/chaos/cmd/|_test\.go$', linters: [forbidigo] }
  settings:
    forbidigo:
      forbid:
        - pattern: '^(os\.(Exit|Stdin|Stdout|Stderr|Args|Getenv|Environ)|fmt\.Print(f|ln)?|print|println)$'
          msg: take it from cli.Process, and return errors
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: error-naming
        - name: receiver-naming
        - name: var-naming
        - name: unused-parameter
    # Imports point one way: commands, the broker, clients of other brokers, Pulsar's vocabulary, the system.
    depguard:
      rules:
        commands:
          files: ['**/pkg/cli/admin/**', '**/pkg/cli/client/**', '**/pkg/cli/shell/**', '**/pkg/cli/internal/**', '!**/pkg/cli/internal/connect/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker, desc: a command reaches a broker only through its protocols }
        client-library:
          files: ['**/pkg/**', '!**/pkg/internal/chaos/load/**', '!$test']
          deny:
            - { pkg: github.com/apache/pulsar-client-go, desc: its API hides what a command must report }
        below-the-commands:
          files: ['**/pkg/internal/**', '!**/pkg/internal/chaos/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/cli, desc: &upwards that import points upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/broker, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/cmdline, desc: *upwards }
        chaos:
          files: ['**/pkg/internal/chaos/**']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine, desc: &outside the chaos test knows a broker from outside }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/server, desc: *outside }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage, desc: *outside }
        chaos-checker:
          files: ['**/pkg/internal/chaos/history/**', '!$test']
          allow: [$gostd]
        servers:
          files: ['**/pkg/internal/broker/server/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage, desc: a server goes through the engine }
        within-the-web-server:
          files: ['**/pkg/internal/broker/server/{ws,publish}/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/web, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/binproto, desc: it goes straight to the engine }
            - { pkg: github.com/hamba/avro, desc: pulsar-admin would pay for it at start }
        engine:
          files: ['**/pkg/internal/broker/engine/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/server, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog, desc: the engine never sees a file offset }
        parts-of-the-engine:
          files: ['**/pkg/internal/broker/{catalog,memory,rate,records,refusal,repair,replication,storage,subscription,topic,txn}/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/instance, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/server, desc: *upwards }
        functions:
          files: ['**/pkg/internal/broker/functions/*.go', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine, desc: it declares the interface that it needs }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/server, desc: *upwards }
        beside-the-topic:
          files: ['**/pkg/internal/broker/{catalog,replication,txn}/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic, desc: it declares the interface that it needs }
        beside-the-catalog:
          files: ['**/pkg/internal/broker/{replication,topic,txn}/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog, desc: it declares the interface that it needs }
        subscription:
          files: ['**/pkg/internal/broker/subscription/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage, desc: &pure 'a subscription does no I/O, reads no clock and takes no lock' }
            - { pkg: os, desc: *pure }
            - { pkg: sync, desc: *pure }
            - { pkg: time, desc: *pure }
        below-the-broker:
          files: ['**/pkg/internal/{auth,client,cmdline,pulsar,sys}/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/broker, desc: *upwards }
        below-the-clients:
          files: ['**/pkg/internal/{auth,pulsar,sys}/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/client, desc: *upwards }
        system:
          files: ['**/pkg/internal/sys/**', '!$test']
          deny:
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/auth, desc: *upwards }
            - { pkg: github.com/pulsarkit/pulsarkit/pkg/internal/pulsar, desc: *upwards }
