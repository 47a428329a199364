"""The only process that touches the GPU."""

WITH_TORCH = "--torch"  # tells a worker that waits for its job to load PyTorch meanwhile
