# surespan compare studies/small-multiconer-100.yaml
# What helps with 100 sentences of MultiCoNER, for a CPU. tools/study_inputs.py makes its inputs.
# The NER checkpoint: surespan train --model sentence-transformers/all-MiniLM-L6-v2 --epochs 1
#   --train models/studies/inputs/conll-all.jsonl --dev models/studies/inputs/conll-dev.jsonl
#   --out models/studies/inputs/MiniLM-on-CoNLL
train: models/studies/inputs/small-multiconer-100.jsonl
dev: models/studies/inputs/small-multiconer-dev.jsonl
tests:
  tuning: models/studies/inputs/small-multiconer-tuning.jsonl
  test: models/studies/inputs/multiconer-en.jsonl
model: sentence-transformers/all-MiniLM-L6-v2
out: models/studies/small-multiconer-100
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
  # This has 105.
  15 plain epochs: {epochs: 15, batch_size: 16}
