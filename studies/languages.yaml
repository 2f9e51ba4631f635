# surespan compare studies/languages.yaml
# Confidence from English to other languages, for a CPU. tools/study_inputs.py makes its inputs.
train: models/studies/inputs/multiconer-train.jsonl
dev: models/studies/inputs/multiconer-held-out.jsonl
tests:
  English: models/studies/inputs/multiconer-en.jsonl
  German: models/studies/inputs/multiconer-de.jsonl
  Spanish: models/studies/inputs/multiconer-es.jsonl
  Hindi: models/studies/inputs/multiconer-hi.jsonl
model: models/studies/inputs/multilingual-MiniLM-6-layers
out: models/studies/languages
seeds: 3
loss: ce
epochs: 3
# Two trials for each method that trains. mr starts from the baseline's rate.
tune: {sampler: grid, prune: false}
methods:
  baseline: {tune: {search: {lr: [2.5e-4, 5.0e-4]}}}
  temperature: {like: baseline, confidence: temperature}
  span calibrator: {like: baseline, confidence: span}
  mr: {like: baseline, augment: mr, tune: {search: {augment_rate: [0.2, 0.6]}}}
