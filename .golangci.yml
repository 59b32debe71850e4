version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - noctx
    - revive
    - unconvert
    - usetesting
  settings:
    # The import direction of docs/architecture.md. In lax mode, an entry of allow overrides a shorter one of deny.
    depguard:
      rules:
        internal:
          list-mode: lax
          files: ["**/internal/**", "**/watcher/*", "!**/cmd/**", "!$test"]
          deny: [{pkg: github.com/jobdrop/jobdrop/pipeline}, {pkg: github.com/jobdrop/jobdrop/daemon}]
        hadoop:
          list-mode: lax
          files: ["**/internal/hadoop/**", "!$test"]
          deny: [{pkg: github.com/jobdrop/jobdrop/internal/bundle}, {pkg: github.com/jobdrop/jobdrop/internal/journal}]
        pipeline:
          list-mode: lax
          files: ["**/pipeline/**", "!$test"]
          deny:
            - pkg: github.com/jobdrop/jobdrop/daemon
            - pkg: github.com/jobdrop/jobdrop/internal/hadoop/hdfs1
            - pkg: github.com/jobdrop/jobdrop/internal/hadoop/hdfs2
            - pkg: github.com/jobdrop/jobdrop/internal/hadoop/jobtracker
            - pkg: github.com/jobdrop/jobdrop/internal/hadoop/yarn
            - pkg: github.com/jobdrop/jobdrop/internal/hadoop/fake
        settings:
          list-mode: lax
          files: ["**/pipeline/settings/*", "!$test"]
          deny: &pipeline [{pkg: github.com/jobdrop/jobdrop/pipeline}]
        cluster:
          list-mode: lax
          files: ["**/pipeline/cluster/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
        dropdir:
          list-mode: lax
          files: ["**/pipeline/dropdir/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
        plan:
          list-mode: lax
          files: ["**/pipeline/plan/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
        output:
          list-mode: lax
          files: ["**/pipeline/output/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/plan
        stage:
          list-mode: lax
          files: ["**/pipeline/stage/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/cluster
            - github.com/jobdrop/jobdrop/pipeline/plan
        jobkind:
          list-mode: lax
          files: ["**/pipeline/jobkind/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/cluster
            - github.com/jobdrop/jobdrop/pipeline/plan
            - github.com/jobdrop/jobdrop/pipeline/stage
        publish:
          list-mode: lax
          files: ["**/pipeline/publish/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/output
        preview:
          list-mode: lax
          files: ["**/pipeline/preview/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/cluster
            - github.com/jobdrop/jobdrop/pipeline/plan
            - github.com/jobdrop/jobdrop/pipeline/output
            - github.com/jobdrop/jobdrop/pipeline/jobkind
        gc:
          list-mode: lax
          files: ["**/pipeline/gc/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/cluster
            - github.com/jobdrop/jobdrop/pipeline/output
            - github.com/jobdrop/jobdrop/pipeline/stage
            - github.com/jobdrop/jobdrop/pipeline/publish
        runner:
          list-mode: lax
          files: ["**/pipeline/runner/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/cluster
            - github.com/jobdrop/jobdrop/pipeline/plan
            - github.com/jobdrop/jobdrop/pipeline/stage
            - github.com/jobdrop/jobdrop/pipeline/output
            - github.com/jobdrop/jobdrop/pipeline/jobkind
        intake:
          list-mode: lax
          files: ["**/pipeline/intake/*", "!$test"]
          deny: *pipeline
          allow:
            - github.com/jobdrop/jobdrop/pipeline/settings
            - github.com/jobdrop/jobdrop/pipeline/dropdir
            - github.com/jobdrop/jobdrop/pipeline/jobkind
            - github.com/jobdrop/jobdrop/pipeline/output
            - github.com/jobdrop/jobdrop/pipeline/publish
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
