"""What turns pieces into logits: ONNX Runtime for bundles, PyTorch for everything else."""
