version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert]
  settings:
    misspell:
      ignore-rules: [cancelled]
    # Imports point down: each layer may import itself and those listed for it. Only internal/front,
    # the program and the tools import the library. .ci/layers shows that each rule can fail.
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          allow: [&base github.com/bigmoe/bigmoe/internal/base]
          list-mode: lax
          deny: &project [{pkg: github.com/bigmoe/bigmoe, desc: "imports point down; see docs/contributing/architecture.md"}]
        sys:
          files: ["**/internal/sys/**", "!$test"]
          allow: [*base, &sys github.com/bigmoe/bigmoe/internal/sys]
          list-mode: lax
          deny: *project
        llama:
          files: ["**/internal/llama/**", "!$test"]
          allow: [*base, *sys, &llama github.com/bigmoe/bigmoe/internal/llama]
          list-mode: lax
          deny: *project
        gguf:
          files: ["**/internal/gguf/**", "!$test"]
          allow: [*base, *sys, *llama, &gguf github.com/bigmoe/bigmoe/internal/gguf]
          list-mode: lax
          deny: *project
        kernel:
          files: ["**/internal/kernel/**", "!$test"]
          allow: [*base, *sys, *llama, &kernel github.com/bigmoe/bigmoe/internal/kernel]
          list-mode: lax
          deny: *project
        expertcache:
          files: ["**/internal/expertcache/**", "!$test"]
          allow: [*base, *sys, &expertcache github.com/bigmoe/bigmoe/internal/expertcache]
          list-mode: lax
          deny: *project
        moe:
          files: ["**/internal/moe/**", "!$test"]
          allow: [*base, *sys, *llama, *kernel, *expertcache, &moe github.com/bigmoe/bigmoe/internal/moe]
          list-mode: lax
          deny: *project
        engine:
          files: ["**/internal/engine/**", "!$test"]
          allow: [*base, *sys, *llama, *gguf, *kernel, *expertcache, *moe, &engine github.com/bigmoe/bigmoe/internal/engine]
          list-mode: lax
          deny: *project
        chat:
          files: ["**/internal/chat/**", "!$test"]
          allow: [*base, *llama, &chat github.com/bigmoe/bigmoe/internal/chat]
          list-mode: lax
          deny: *project
        session:
          files: ["**/internal/session/**", "!$test"]
          allow: [*base, *sys, *llama, *engine, *chat, &session github.com/bigmoe/bigmoe/internal/session]
          list-mode: lax
          deny: *project
        models:
          files: ["**/internal/models/**", "!$test"]
          allow: [*base, *sys, *llama, *gguf, *kernel, *engine, &models github.com/bigmoe/bigmoe/internal/models]
          list-mode: lax
          deny: *project
        a-folder-that-is-no-layer:
          files: ["**/internal/**", "!**/internal/front/**", "!**/internal/base/**", "!**/internal/sys/**", "!**/internal/llama/**", "!**/internal/gguf/**", "!**/internal/kernel/**", "!**/internal/expertcache/**", "!**/internal/moe/**", "!**/internal/engine/**", "!**/internal/chat/**", "!**/internal/session/**", "!**/internal/models/**"]
          list-mode: lax
          deny: *project
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
