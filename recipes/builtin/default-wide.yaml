# default.yaml with a larger rank and batch. `default` is the mean of the two runs.
model: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
train:
  - models/corpora/conll-train.jsonl
  - models/corpora/tweebank-train.jsonl::weight=2
  - models/corpora/ewt-train.jsonl
  - models/corpora/wnut-train.jsonl
  - models/corpora/everyday-train.jsonl
# `calibrate` fits the exits' threshold and the confidence afterwards, on more text.
dev: models/corpora/samples-dev.jsonl
calibration: none
out: models/default-wide-trained
lora_rank: 64
exits: [4, 6, 8]
augment: case
augment_size: 1.75
epochs: 1
steps_per_epoch: 6000
batch_size: 144
warmup: 0.06
