# The second round, which adds the written sentences in 32 more languages.
model: models/multilingual-first
# The labels are the same, so the head stays. The first round's model then teaches nothing.
replace_labels: true
train:
  - models/corpora/languages-train.jsonl::weight=3
  - models/corpora/languages-capitals-train.jsonl::weight=1.4
  - models/corpora/written-train.jsonl::weight=0.6
  - models/corpora/written-capitals-train.jsonl::weight=0.4
  - models/corpora/conll-train.jsonl::weight=0.12
  - models/corpora/ewt-train.jsonl::weight=0.3
  - models/corpora/wnut-tags-train.jsonl::weight=0.075
  - models/corpora/japanese-train.jsonl::weight=0.45
  - models/corpora/everyday-train.jsonl::weight=0.05
  - models/corpora/further-train.jsonl::weight=0.3
dev: models/corpora/languages-dev.jsonl
calibration: none
out: models/multilingual-further-trained
lora_rank: 16
lr: 4.0e-4
augment: case
augment_size: 1.2
epochs: 1
steps_per_epoch: 2200
batch_size: 16
warmup: 0.06
