train: train.jsonl
dev: dev.jsonl
model: encoder
batch_size: 8
epochs: 6
lr: 0.02
device: cpu
out: search
tune:
  search:
    lr:
    - 0.01
    - 0.02
