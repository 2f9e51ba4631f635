# surespan tune recipes/mom-tagger.yaml --train train.txt --dev valid.txt
# The tagging protocol of "Majority or Minority", for a GPU. It reports the mean of 10 seeds.
# Its baselines: `surespan train --config` this file, with --loss ce or --loss focal.
# Its Japanese runs: --model tohoku-nlp/bert-base-japanese-v3, on an 8:1:1 split.
model: google-bert/bert-base-cased
out: models/mom-tagger
loss: mom
lr: 2.0e-5
weight_decay: 0  # Adam, not AdamW.
batch_size: 64
epochs: 10
patience: 10
tune:
  search: [mom_lambda]
