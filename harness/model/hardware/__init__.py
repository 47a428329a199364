"""What GPUs hold and do, by architecture and by product."""
