"""LPIPS: the distance between two images in the features of an ImageNet network."""
