# The second round, which adds the written sentences and handles.
model: models/default-first
# The labels are the same, so the head stays. The first round's model then teaches nothing.
replace_labels: true
train:
  - models/corpora/written-train.jsonl::weight=2.6
  - models/corpora/conll-train.jsonl::weight=1.2
  - models/corpora/ewt-train.jsonl::weight=0.5
  - models/corpora/wnut-tags-train.jsonl::weight=0.6
  - models/corpora/tweebank-tags-train.jsonl::weight=0.7
  - models/corpora/everyday-train.jsonl::weight=0.1
  - models/corpora/further-train.jsonl::weight=1
  - models/corpora/written-capitals-train.jsonl::weight=0.25
dev: models/corpora/written-dev.jsonl
calibration: none
out: models/default-further-trained
lora_rank: 16
lr: 3.0e-4
exits: [4, 6, 8]
augment: case
augment_size: 1.2
epochs: 1
steps_per_epoch: 3600
batch_size: 16
warmup: 0.06
