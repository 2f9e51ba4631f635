# surespan tune recipes/mom-mrc.yaml --train train.txt --dev valid.txt
# The MRC protocol of "Majority or Minority", for a GPU. studies/ repeats it over its 5 seeds.
# Its baselines: `surespan train --config` this file, with an --out and --loss bce, dice, or
# focal with --set focal_gamma=2.
model: google-bert/bert-base-cased
out: models/mom-mrc
head: mrc
loss: mom
mom_base: dice
lr: 3.0e-5
weight_decay: 0
batch_size: 32
epochs: 10
patience: 10
tune:
  fixed: [lr]
