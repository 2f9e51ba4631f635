"""Stages on ONNX Runtime. `provider.py` says what an execution provider must state."""
