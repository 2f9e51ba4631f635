# surespan compare studies/paper-genres.yaml
# Hashimoto, Kamigaito and Watanabe across genres, on OntoNotes 5.0, which you supply. For a GPU.
# The paper also trains on bc and bn: --set train=... --set dev=..., with another --out.
train: data/ontonotes/tc-train.conll
dev: data/ontonotes/tc-dev.conll
tests:
  bc: data/ontonotes/bc-test.conll
  bn: data/ontonotes/bn-test.conll
  mz: data/ontonotes/mz-test.conll
  nw: data/ontonotes/nw-test.conll
  tc: data/ontonotes/tc-test.conll
  wb: data/ontonotes/wb-test.conll
model: microsoft/mdeberta-v3-base
out: models/studies/paper-genres
seeds: 10
lr: 1.0e-5
epochs: 50
perplexity: true
tune: {sampler: grid, fixed: [lr], prune: false}
methods:
  baseline: {tune: null}
  temperature: {like: baseline, confidence: temperature}
  MC dropout: {like: baseline, confidence: mc_dropout}
  label smoothing: {smoothing: 0.1}
  lwtr: {augment: lwtr}
  mr: {augment: mr}
  sr: {augment: sr}
  melm: {augment: melm}
  # For the claim that more of mr keeps helping. These sizes are ours.
  mr at 2: {like: mr, augment_size: 2}
  mr at 3: {like: mr, augment_size: 3}
