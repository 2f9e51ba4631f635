"""Running a model: rows of pieces in; logits, and the stage that answered, out.

A `Backend` (backend.py) sends each row through a model's stages. A `Stage` (base.py) is one network
on one device: a graph under one of ONNX Runtime's providers (onnx/), or a model in PyTorch.
"""
