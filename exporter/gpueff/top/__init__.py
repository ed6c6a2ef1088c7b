"""`gpueff top`: where its summaries come from, and its screen."""
