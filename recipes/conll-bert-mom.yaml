# surespan train --config recipes/conll-bert-mom.yaml --train train.jsonl --dev valid.jsonl
# Both papers' methods on BERT-base: the MoM loss, mention replacement and a tuned temperature.
# Its control: add --loss ce --out models/conll-bert-ce. docs/results.md has the figures.
model: google-bert/bert-base-cased
out: models/conll-bert-mom
loss: mom
augment: mr
calibration: temperature
lr: 8.0e-5
batch_size: 64
epochs: 3
