"""The steps that turn saved answers into a report: load, group, choose views, and load their images."""
