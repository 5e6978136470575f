"""The track table, and the causal steps that turn raw fixes into flights."""
