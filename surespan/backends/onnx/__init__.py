"""The ONNX Runtime backends, for CPUs and for CUDA."""
