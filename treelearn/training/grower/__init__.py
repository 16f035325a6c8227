"""The histogram-based tree grower that all learners share."""
