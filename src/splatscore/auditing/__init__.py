"""`audit`: explain scores by the protocols that produced them."""
