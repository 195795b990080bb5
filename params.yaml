# What to run. Edit these, or override them: dvc exp run -S preset=cpu -S task=pos
# docs/configuration.md describes every key.
preset: demo
task: all       # all, a name, or a list
model: all      # all (the preset's encoders), a name, or a list
seeds: [0]
languages: all  # all (the preset's), or a list

# A value here replaces the preset's.
training:
  learning_rate: null
  warmup: null
  batch_size: null
  epochs: null
  patience: null
  max_length: null
  dropout: null
  weight_decay: null
  clip_norm: null
  precision: null
  epoch_steps: null
  layers: null
  sampling: null

# Also fine-tune on several sources at once, for each target.
mixes:
  kinds: []     # of top1, top3, all and affinity
  recipes: []   # of quick, full and your own
  method: scout # or nn_rank: the predictor that weights the sources
  task: all
  model: all
  steps: null   # null: as many as the largest source gets

# Your own recipes. See docs/training.md.
recipes: {}

# Where to run.
device: auto  # auto, cpu or cuda
ray: null     # local (this machine's GPUs), or a cluster's host:port
lanes: 3      # fine-tunes at once on one GPU

presets:
  demo:
    encoders: [minilm, minilm_en]
    languages: [hau, swa, xho, yor, zul]
    corpora: [sample_ner, sample_pos, sample_sentiment]
    parallel: [sample]
    training: {learning_rate: 4.0e-4, batch_size: 12, epochs: 3, layers: 3}
  cpu:
    encoders: [xlmr, distilmbert]
    languages: [amh, bam, hau, ibo, kin, lug, luo, swa, wol, xho, yor, zul]
    corpora: [masakhaner2, masakhaner1, masakhapos, afrisenti]
    parallel: [sib200]
    limits: {dev: 100, test: 300, source_text: 750, nn_rank: 300}
    training:
      layers: 6
      sampling: balanced
      learning_rate: 1.5e-4
      batch_size: 8
      epochs: 1
      epoch_steps: 160
    task_training:
      sentiment: {learning_rate: 3.0e-5}
  paper:
    encoders: [afriberta, afroxlmr, serengeti]
    languages: [amh, bam, hau, ibo, kin, lug, luo, swa, wol, xho, yor, zul]
    corpora: [masakhaner2, masakhaner1, masakhapos, afrisenti]
    parallel: [flores200]
    training:
      learning_rate: 2.0e-5
      warmup: 0.1
      batch_size: 16
      epochs: 10
      patience: 3
      max_length: 128
      dropout: 0.1
      weight_decay: 0.0
      clip_norm: 1.0

# `seen` and `unseen` say which languages were in an encoder's pretraining data.
encoders:
  afriberta:
    id: castorini/afriberta_large
    shape: [10, 768]
    seen: [amh, hau, ibo, kin, swa, yor]
    unseen: [bam, lug, luo, wol, xho, zul]
  afroxlmr:
    id: Davlan/afro-xlmr-large
    shape: [24, 1024]
    seen: [amh, hau, ibo, kin, swa, xho, yor, zul]
    unseen: [bam, lug, luo, wol]
  serengeti:
    id: UBC-NLP/serengeti
    seen: [amh, bam, hau, ibo, kin, lug, luo, swa, wol, xho, yor, zul]
  xlmr:
    id: FacebookAI/xlm-roberta-base
    revision: e73636d4f797dec63c3081bb6ed5c7b0bb3f2089
    seen: [amh, hau, swa, xho]
    unseen: [bam, ibo, kin, lug, luo, wol, yor, zul]
  distilmbert:
    id: distilbert/distilbert-base-multilingual-cased
    revision: 45c032ab32cc946ad88a166f7cb282f58c753c2e
    shape: [6, 768]
    seen: [swa, yor]
    unseen: [amh, bam, hau, ibo, kin, lug, luo, wol, xho, zul]
  mbert:
    id: google-bert/bert-base-multilingual-cased
    revision: 3f076fdb1ab68d5b2880cb87a0886f315b8146f8
    seen: [swa, yor]
    unseen: [amh, bam, hau, ibo, kin, lug, luo, wol, xho, zul]
  minilm:
    id: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
    shape: [12, 384]
  minilm_en:
    id: sentence-transformers/all-MiniLM-L6-v2
    revision: 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    shape: [6, 384]

# The built-in tasks (ner, pos, sentiment, topic) and corpora ship with the package:
# `langscout corpora` lists them. An entry below adds to them, or overrides one key by key.
tasks: {}

# Without a `url`, `files` is a path under inputs/.
corpora:
  sample_ner:
    task: ner
    files: inputs/sample/ner/{language}/{split}.txt
    languages: [hau, kin, swa, xho, yor, zul]
    synthetic: true
    credit: langscout's sample, synthetic and model-labelled
  sample_pos:
    task: pos
    files: inputs/sample/pos/{language}/{split}.txt
    languages: [hau, kin, swa, xho, yor, zul]
    synthetic: true
    credit: langscout's sample, synthetic and model-labelled
  sample_sentiment:
    task: sentiment
    files: inputs/sample/sentiment/{language}/{split}.tsv
    languages: [hau, kin, swa, xho, yor, zul]
    synthetic: true
    credit: langscout's sample, synthetic and model-labelled

parallel:
  sample:
    files: inputs/sample/parallel/{language}.txt
    languages: [hau, kin, swa, xho, yor, zul]
    synthetic: true
    credit: langscout's sample, synthetic and model-labelled

# Custom predictors, such as `mine: {function: inputs/mine.py:compute}`. See docs/predictors.md.
predictors: {}

format: 1  # of this file
