# surespan train --config recipes/conll-mrc.yaml --train train.jsonl --dev valid.jsonl
# The MRC head on a small encoder, cut to one epoch for a CPU. docs/results.md has its figures.
model: sentence-transformers/all-MiniLM-L6-v2
out: models/conll-mrc
head: mrc
epochs: 1
