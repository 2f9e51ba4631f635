# surespan compare studies/imbalance.yaml
# Losses for imbalance, on WNUT-17 (95% of its words are O), which you supply.
train: data/wnut17/wnut17train.conll
dev: data/wnut17/emerging.dev.conll
tests: {WNUT-17: data/wnut17/emerging.test.annotated}
model: sentence-transformers/all-MiniLM-L6-v2
out: models/studies/imbalance
seeds: 5
epochs: 5
tune: {trials: 8, prune: false}
methods:
  cross-entropy:
    tune: {search: {lr: &rates {low: 1.0e-4, high: 6.0e-4, log: true}}}
  focal:
    loss: focal
    tune: {search: {lr: *rates, focal_gamma: , focal_alpha: }}
  MoM:
    loss: mom
    tune: {search: {lr: *rates, mom_lambda: }}
