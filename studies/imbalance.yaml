# surespan compare studies/imbalance.yaml
# Losses for imbalance, on a CoNLL-2003 subset, for a CPU. tools/study_inputs.py makes its inputs.
train: models/studies/inputs/conll-train.jsonl
dev: models/studies/inputs/conll-dev.jsonl
tests: {CoNLL-2003: models/studies/inputs/conll-test.jsonl}
model: models/studies/inputs/MiniLM-3-layers
out: models/studies/imbalance
seeds: 5
batch_size: 16
epochs: 4
# Six trials for each method.
tune: {sampler: grid, prune: false}
methods:
  cross-entropy:
    loss: ce
    tune: {search: {lr: [1.0e-4, 1.5e-4, 2.0e-4, 3.0e-4, 4.0e-4, 6.0e-4]}}
  focal:
    loss: focal
    tune: {search: {lr: [2.0e-4, 4.0e-4], focal_gamma: [0.5, 1, 2]}}
  MoM:
    loss: mom
    tune: {search: {lr: [2.0e-4, 4.0e-4], mom_lambda: [0.25, 0.5, 0.75]}}
  # A control: the searches give focal and MoM twice the rate that they give cross-entropy.
  cross-entropy at their rate: {loss: ce, lr: 4.0e-4, tune: null}
