train: train.jsonl
dev: dev.jsonl
model: encoder
batch_size: 8
epochs: 6
lr: 0.02
device: cpu
out: study
seeds: 2
tests:
  test:
    data: test.jsonl
    by: genre
methods:
  plain:
    tune:
      search:
        lr:
        - 0.01
        - 0.02
  scaled:
    like: plain
    confidence: temperature
