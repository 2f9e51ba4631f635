train: train.jsonl
dev: dev.jsonl
model: encoder
batch_size: 8
epochs: 30
lr: 0.005
device: cpu
out: mrc-run
head: mrc
descriptions:
  PER: P
  LOC: L
  ORG: O
patience: 30
