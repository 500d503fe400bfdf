# The site's sidebar. A page that is not listed here is an error.
root: README
subtrees:
  - entries:
      - file: docs/tutorial
  - caption: How to
    entries:
      - file: docs/how-to/train-an-agent
      - file: docs/how-to/write-an-algorithm
      - file: docs/how-to/use-your-own-network
      - file: docs/how-to/set-your-own-task
      - file: docs/how-to/search-with-a-network
      - file: docs/how-to/train-on-a-gpu
      - file: docs/how-to/use-gymnasium-or-sb3
      - file: docs/how-to/use-open-spiel
      - file: docs/how-to/write-an-agent
      - file: docs/how-to/compare-agents
      - file: docs/how-to/compare-across-seeds
      - file: docs/how-to/run-the-benchmark
      - file: docs/how-to/play-and-review
      - file: docs/how-to/study-a-rule
      - file: docs/how-to/make-a-data-set
      - file: docs/how-to/evaluate-a-language-model
      - file: docs/how-to/train-a-language-model
  - caption: Reference
    entries:
      - file: docs/reference/rules
      - file: docs/reference/actions
      - file: docs/reference/observation
      - file: docs/reference/glossary
      - file: docs/reference/environments
      - file: docs/reference/training
      - file: docs/reference/arena
      - file: docs/reference/statistics
      - file: docs/reference/files
      - file: docs/reference/api
  - caption: Measurements
    entries:
      - file: docs/reference/agents
      - file: docs/reference/learning
      - file: docs/reference/benchmark
      - file: docs/reference/analysis
      - file: docs/reference/language-models
      - file: docs/reference/performance
  - caption: Notebooks
    entries:
      - glob: notebooks/*
  - caption: The project
    entries:
      - file: docs/reference/limits
      - file: CHANGELOG
      - file: docs/how-to/contribute
      - file: docs/reference/code
