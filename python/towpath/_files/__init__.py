"""Checkpoints: arrays in safetensors and .npy files."""
