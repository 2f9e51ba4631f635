# surespan retrain recipes/pipelines/nightly.yaml --train train.jsonl --dev dev.jsonl --held-out test.jsonl
# A small English model, retrained on a CPU and stored as ner:latest if it is no worse than that.
model: sentence-transformers/all-MiniLM-L6-v2
out: models/nightly
store: ner
gates:
  min_f1: 0.6  # Low, for a few hundred sentences. Raise it to what your clients need.
  max_ece: 0.15
