"""Find the runs in a tree of folders, and tell the method, dataset, scene, seed and ground truth of each."""
