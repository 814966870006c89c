"""One module per command: the layer that joins formats, protocols, rendering and metrics."""
