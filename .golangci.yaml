version: "2"

run:
  timeout: 30m

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/slipway/slipway]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - funlen
    - gochecknoglobals
    - gochecknoinits
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure:
          files:
            - "**/internal/cloudinit/**"
            - "**/internal/cluster/**"
            - "**/internal/converge/**"
            - "**/internal/dag/**"
            - "**/internal/delivery/**"
            - "**/internal/document/**"
            - "**/internal/drift/**"
            - "**/internal/enrollment/**"
            - "**/internal/exports/**"
            - "**/internal/hostkey/**"
            - "**/internal/inventory/**"
            - "**/internal/kubestate/**"
            - "**/internal/kubeadm/**"
            - "**/internal/ledger/**"
            - "**/internal/ownership/**"
            - "**/internal/plan/**"
            - "**/internal/preview/**"
            - "**/internal/publish/**"
            - "**/internal/nginxconf/**"
            - "**/internal/spec/**"
            - "**/internal/taskdir/**"
          deny:
            - {pkg: go.temporal.io, desc: pure packages know nothing of Temporal}
            - {pkg: github.com/hetznercloud, desc: pure packages know no provider}
            - {pkg: github.com/slipway/slipway/internal/protocol, desc: it brings Temporal along}
        workflows:
          files: ["**/workflows/**", "!$test"]
          deny:
            - {pkg: github.com/slipway/slipway/activities, desc: workflows know activities only by name}
            - {pkg: go.temporal.io/sdk/client, desc: workflows do no I/O}
            - {pkg: os, desc: workflows do no I/O}
            - {pkg: net$, desc: workflows do no I/O}
            - {pkg: net/http, desc: workflows do no I/O}
        one-importer-of-the-server:
          files: ["!**/internal/embedded/**", "!**/testsuite/cmd/testtemporal/**"]
          deny:
            - {pkg: go.temporal.io/server, desc: it takes minutes to compile}
        product:
          files: ["!**/testsuite/**", "!$test"]
          deny:
            - {pkg: github.com/slipway/slipway/testsuite, desc: the product has no test mode}
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 60
      statements: 50
    gosec:
      excludes:
        - G115 # Conversions of sizes and exit statuses that are bounded by other means.
        - G204 # Starting programs is the product's job.
        - G304 # So is reading the files that the user names.
        - G703
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go|testsuite/
        linters: [gosec]
      - path: _test\.go
        linters: [funlen, misspell] # Typos are what many tests feed in.
