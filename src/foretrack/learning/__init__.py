"""What all models share: the split by time, one training loop and one model file."""
