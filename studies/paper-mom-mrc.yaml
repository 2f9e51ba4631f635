# surespan compare studies/paper-mom-mrc.yaml
# The MRC protocol of "Majority or Minority" on CoNLL-2003, which you supply. For a GPU.
train: data/conll2003/train.txt
dev: data/conll2003/valid.txt
tests: {CoNLL-2003: data/conll2003/test.txt}
model: google-bert/bert-base-cased
out: models/studies/paper-mom-mrc
seeds: 5
head: mrc
lr: 3.0e-5
weight_decay: 0
epochs: 10
patience: 10
methods:
  BCE: {loss: bce}
  focal: {loss: focal, focal_gamma: 2}
  dice: {loss: dice}
  MoM on dice: {loss: mom, mom_base: dice, tune: {fixed: [lr]}}
