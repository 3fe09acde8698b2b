version: "2"
run:
  build-tags: [e2e]
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, exhaustive, intrange, misspell, nilerr, noctx, nolintlint, unconvert, usestdlibvars]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
