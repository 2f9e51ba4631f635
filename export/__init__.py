"""From a PyTorch model to ONNX graphs, and from those to a bundle."""
