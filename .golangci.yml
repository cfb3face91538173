version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        generic:
          deny:
            - pkg: sigs.k8s.io/controller-runtime
              desc: the operator is built on client-go alone
            - pkg: k8s.io/client-go/dynamic/fake
              desc: test against the real API server of internal/localcluster
        pure-planner:
          files: ["**/internal/plan/*.go", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: the planner has no client}
            - {pkg: net/http, desc: the planner has no client}
            - {pkg: math/rand, desc: the planner has no randomness}
            - {pkg: crypto/rand, desc: the planner has no randomness}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/dynamicctl/dynamicctl]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
