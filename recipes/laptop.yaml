# surespan train --config recipes/laptop.yaml --train train.jsonl --dev dev.jsonl
# A first English model from a few hundred sentences, in a few minutes on a CPU.
model: sentence-transformers/all-MiniLM-L6-v2
out: models/laptop
batch_size: 16
epochs: 15
