"""The steps of `report`."""
