# surespan compare studies/genres.yaml
# Confidence from newswire to web text, for a CPU. tools/study_inputs.py makes its inputs.
train: models/studies/inputs/conll-train-600.jsonl
dev: models/studies/inputs/conll-dev.jsonl
tests:
  CoNLL-2003: models/studies/inputs/conll-test-third.jsonl
  EWT: {data: models/studies/inputs/ewt-test.jsonl, labels: [PER, LOC, ORG], by: genre}
model: models/studies/inputs/MiniLM-3-layers
out: models/studies/genres
seeds: 3
loss: ce
batch_size: 16
epochs: 4
perplexity: true
# Two trials for each method that trains. The others start from the baseline's rate.
tune: {sampler: grid, prune: false}
methods:
  baseline: {tune: {search: {lr: [4.0e-4, 8.0e-4]}}}
  temperature: {like: baseline, confidence: temperature}
  span calibrator: {like: baseline, confidence: span}
  MC dropout: {like: baseline, confidence: mc_dropout}
  label smoothing: {like: baseline, tune: {search: {smoothing: [0.01, 0.1]}}}
  lwtr: {like: baseline, augment: lwtr, tune: &rates {search: {augment_rate: [0.2, 0.6]}}}
  mr: {like: baseline, augment: mr, tune: *rates}
  sr: {like: baseline, augment: sr, tune: *rates}
  melm:
    like: baseline
    augment: melm
    melm_model: distilbert/distilbert-base-cased
    melm_epochs: 2
    tune: {search: {melm_mu: [0.3, 0.7]}}
  mr at 1.25: {like: mr, augment_size: 1.25}
  mr at 2: {like: mr, augment_size: 2}
  # An augmenter adds half as many steps again. This has those steps, and no new example.
  6 epochs: {like: baseline, epochs: 6}
  # What `train` would ship with mr.
  mr and span calibrator: {like: mr, confidence: span}
