"""NVRTC, nvcc and Triton, and what they say when they refuse a file."""
