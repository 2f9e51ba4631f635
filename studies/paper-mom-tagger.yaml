# surespan compare studies/paper-mom-tagger.yaml
# The tagging protocol of "Majority or Minority" on CoNLL-2003, which you supply. For a GPU.
# For Japanese: --set model=tohoku-nlp/bert-base-japanese-v3, and the parts of an 8:1:1 split.
train: data/conll2003/train.txt
dev: data/conll2003/valid.txt
tests: {CoNLL-2003: data/conll2003/test.txt}
model: google-bert/bert-base-cased
out: models/studies/paper-mom-tagger
seeds: 10
lr: 2.0e-5
weight_decay: 0
batch_size: 64
epochs: 10
patience: 10
methods:
  cross-entropy:
  focal: {loss: focal, tune: {fixed: [lr]}}
  MoM: {loss: mom, tune: {fixed: [lr]}}
