# The best of 2 trials, for `surespan train --config`.
device: cpu
train: train.jsonl
dev: dev.jsonl
model: encoder
out: search/run
epochs: 6
lr: 0.02
batch_size: 8
