# surespan compare studies/small-multiconer-500.yaml
# What helps with 500 sentences of MultiCoNER, for a CPU. small-multiconer-100.yaml says how to make
# its inputs.
train: models/studies/inputs/small-multiconer-500.jsonl
dev: models/studies/inputs/small-multiconer-dev.jsonl
tests:
  tuning: models/studies/inputs/small-multiconer-tuning.jsonl
  test: models/studies/inputs/multiconer-en.jsonl
model: sentence-transformers/all-MiniLM-L6-v2
out: models/studies/small-multiconer-500
seeds: 3
methods:
  # These have 300 updates.
  defaults:
  no mention replacement: {augment: none}
  MoM: {loss: mom}
  label smoothing: {smoothing: 0.1}
  from a NER checkpoint: {model: models/studies/inputs/MiniLM-on-CoNLL}
  # Self-training has two rounds of 300, so its control has 600.
  self-training: {unlabelled: models/studies/inputs/small-multiconer-unlabelled.jsonl}
  twice the updates: {steps_per_epoch: 100}
