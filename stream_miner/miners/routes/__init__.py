"""Routes (TrajGrowth): the paths that many trips follow."""
