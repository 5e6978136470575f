"""From trajectories to what a flow manager uses: counts, hotspots, clusters and opening schemes."""
