# surespan tune recipes/mom-tagger.yaml --train train.txt --dev valid.txt
# The tagging protocol of "Majority or Minority", for a GPU. studies/ repeats it over its 10 seeds.
# Its focal baseline: add --set loss=focal --out models/focal.
# Its plain one: `surespan train --config` this file, with --loss ce --out models/ce.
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
  fixed: [lr]
