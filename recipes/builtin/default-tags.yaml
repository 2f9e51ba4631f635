# The third round. The second's blend leaves handles and hashtags half learnt, since the first
# round's corpora call them all no name.
model: models/default-second
replace_labels: true
train:
  - models/corpora/written-train.jsonl::weight=2.4
  - models/corpora/conll-train.jsonl::weight=1.4
  - models/corpora/ewt-train.jsonl::weight=0.5
  - models/corpora/wnut-tags-train.jsonl::weight=1
  - models/corpora/tweebank-tags-train.jsonl::weight=1
  - models/corpora/everyday-train.jsonl::weight=0.15
  - models/corpora/further-train.jsonl::weight=1
  - models/corpora/written-capitals-train.jsonl::weight=0.2
dev: models/corpora/written-dev.jsonl
calibration: none
out: models/default-tags-trained
lora_rank: 16
lr: 3.0e-4
exits: [4, 6, 8]
augment: case
augment_size: 1.2
epochs: 1
steps_per_epoch: 4500
batch_size: 16
warmup: 0.06
seed: 1
