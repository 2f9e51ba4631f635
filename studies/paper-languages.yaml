# surespan compare studies/paper-languages.yaml
# Hashimoto, Kamigaito and Watanabe across languages, on MultiCoNER, which you supply. For a GPU.
train: data/multiconer/en_train.conll
dev: data/multiconer/en_dev.conll
tests:
  English: data/multiconer/en_test.conll
  German: data/multiconer/de_test.conll
  Spanish: data/multiconer/es_test.conll
  Hindi: data/multiconer/hi_test.conll
model: microsoft/mdeberta-v3-base
out: models/studies/paper-languages
seeds: 10
lr: 1.0e-5
epochs: 50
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
