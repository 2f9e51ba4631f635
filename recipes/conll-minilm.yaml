# surespan train --config recipes/conll-minilm.yaml --train train.txt --dev valid.txt
# A small encoder on CoNLL-2003, which you supply. docs/results.md has its figures.
model: sentence-transformers/all-MiniLM-L6-v2
out: models/conll-minilm
