# A short fourth round. Handles such as @maria92 teach that digits belong to a name, and this adds
# the footnotes that do not.
model: models/default-third
replace_labels: true
train:
  - models/corpora/written-train.jsonl::weight=0.25
  - models/corpora/conll-train.jsonl::weight=0.15
  - models/corpora/ewt-train.jsonl::weight=0.06
  - models/corpora/wnut-tags-train.jsonl::weight=0.1
  - models/corpora/tweebank-tags-train.jsonl::weight=0.1
  - models/corpora/everyday-train.jsonl::weight=0.02
  - models/corpora/further-train.jsonl::weight=0.1
  - models/corpora/footnotes-train.jsonl
dev: models/corpora/samples-dev.jsonl
calibration: none
out: models/default-last-trained
lora_rank: 8
lr: 2.0e-4
exits: [4, 6, 8]
augment: case
augment_size: 1.2
epochs: 1
steps_per_epoch: 450
batch_size: 16
warmup: 0.06
seed: 2
