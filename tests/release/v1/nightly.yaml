train: train.jsonl
dev: dev.jsonl
model: encoder
batch_size: 8
epochs: 6
lr: 0.02
device: cpu
out: nightly
held_out: test.jsonl
store: released
gates:
  min_f1: 0.6
  max_ece: 0.3
  max_f1_drop: 0.2
  max_ece_rise: 0.2
tune:
  search:
    lr:
    - 0.01
    - 0.02
serving:
  device: cpu
