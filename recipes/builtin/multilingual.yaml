model: FacebookAI/xlm-roberta-base@e73636d4f797dec63c3081bb6ed5c7b0bb3f2089
train:
  - models/corpora/conll-train.jsonl
  - models/corpora/tweebank-train.jsonl::weight=2
  - models/corpora/ewt-train.jsonl
  - models/corpora/wnut-train.jsonl
  - models/corpora/everyday-train.jsonl
  - models/corpora/japanese-train.jsonl
# `calibrate` fits the exits' threshold and the confidence afterwards, on more text.
dev: models/corpora/samples-dev.jsonl
calibration: none
out: models/multilingual-trained
lora_rank: 32
exits: [4, 6, 8]
augment: mr,case
augment_size: 2.5
epochs: 1
steps_per_epoch: 1500
batch_size: 96
warmup: 0.06
