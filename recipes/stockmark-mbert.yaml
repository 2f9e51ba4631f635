# surespan train --config recipes/stockmark-mbert.yaml --train ja/train.jsonl --dev ja/dev.jsonl
# Japanese with multilingual BERT, cut to one epoch for a CPU. docs/results.md has its figures.
# The split: surespan convert ner.json --split 8:1:1 --seed 0 --out ja
model: google-bert/bert-base-multilingual-cased
out: models/stockmark
lr: 1.0e-4
batch_size: 16
epochs: 1
