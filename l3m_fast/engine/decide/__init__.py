"""Choose a cluster for each arrival, and keep the clusters up to date."""
