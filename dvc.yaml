# The graph is fixed. `plan` converts params.yaml to a spec for each stage, which includes a hash
# of the code that the stage uses. docs/pipeline.md explains what reruns when.
stages:
  plan:
    cmd: python stages/run.py plan
    deps:
      - inputs
      - stages
      - src/langscout
    params:
      - params.yaml:
    outs:
      - data/plan:
          cache: false
  fetch:
    cmd: python stages/run.py fetch
    deps: [data/plan/fetch.json, inputs]
    outs: [data/raw, data/encoders.json]
  prepare:
    cmd: python stages/run.py prepare
    deps: [data/plan/prepare.json, data/raw, inputs]
    outs: [data/prepared]
  validate:
    cmd: python stages/run.py validate
    deps: [data/plan/validate.json, data/prepared]
    outs: [data/validated.json, reports/validation]
  uriel:
    cmd: python stages/run.py uriel
    deps: [data/plan/uriel.json]
    outs: [data/uriel.json]
  embed:
    cmd: python stages/run.py embed
    deps: [data/plan/embed.json, data/encoders.json, data/prepared/parallel, data/validated.json]
    outs: [data/embeddings]
  similarity:
    cmd: python stages/run.py similarity
    deps: [data/plan/similarity.json, data/embeddings]
    outs: [data/similarities.json]
  affinity:
    cmd: python stages/run.py affinity
    deps: [data/plan/affinity.json, data/encoders.json, data/prepared, data/validated.json]
    outs: [data/affinities.json]
  finetune:
    cmd: python stages/run.py finetune
    deps: [data/plan/finetune.json, data/encoders.json, data/prepared/labelled, data/validated.json]
    outs: [models]
  evaluate:
    cmd: python stages/run.py evaluate
    deps: [data/plan/evaluate.json, data/encoders.json, data/prepared/labelled, models]
    outs: [data/predictions]
  mix:
    cmd: python stages/run.py mix
    deps: [data/plan/mix.json, data/encoders.json, data/prepared/labelled, data/affinities.json]
    outs: [data/mixes]
  collect:
    cmd: python stages/run.py collect
    deps:
      - data/plan/collect.json
      - data/encoders.json
      - data/validated.json
      - data/uriel.json
      - data/embeddings
      - data/similarities.json
      - data/affinities.json
      - data/predictions
      - data/mixes
      - models
    outs: [data/results]
  report:
    cmd: python stages/run.py report
    deps: [data/plan/report.json, data/results]
    outs:
      - reports/index.html
      - reports/scores.csv
      - reports/predictors.csv
      - reports/tables
      - reports/figures
      - reports/plots
    metrics: [reports/metrics.json]
  track:
    cmd: python stages/run.py track
    deps: [data/plan/track.json, data/results, reports/index.html, reports/metrics.json]
    outs:
      - data/tracked.json:
          cache: false

plots:
  - Mean rho with transfer, distances negated:
      template: bar_horizontal
      x: {reports/plots/predictors.csv: rho}
      y: {reports/plots/predictors.csv: predictor}
  - Mean regret of the chosen source:
      template: bar_horizontal
      x: {reports/plots/predictors.csv: regret}
      y: {reports/plots/predictors.csv: predictor}
