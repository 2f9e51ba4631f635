# surespan tune recipes/uncertainty.yaml --train train.conll --dev dev.conll
# The protocol of Hashimoto, Kamigaito and Watanabe, for a GPU. studies/ repeats it over 10 seeds.
# The grid covers the method that is set, and each needs an --out of its own: --set augment=lwtr,
# sr or melm, or --set augment=none --set smoothing=0.1 for label smoothing.
# Its baseline: `surespan train --config` this file, with --augment none and an --out.
# The paper's melm fine-tunes mDeBERTaV3. Where transformers finds no trained head for that in the
# checkpoint, melm says so and takes multilingual BERT.
model: microsoft/mdeberta-v3-base
out: models/uncertainty
augment: mr
augment_size: 1.5
lr: 1.0e-5
batch_size: 32
epochs: 50  # A bound: the protocol stops after five evaluations without a better dev F1.
patience: 5
tune:
  sampler: grid
  fixed: [lr]
  prune: false
