"""Inference with onnxruntime: arrays in, logits out. It knows no template or page."""
